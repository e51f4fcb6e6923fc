#include "weft/checkpoint/detail/foreign/detection.hpp"

#include <algorithm>

#include "weft/core/detail/encoding/json.hpp"
#include "weft/core/detail/text/pattern.hpp"
#include "weft/core/detail/text/spelling.hpp"
#include "weft/core/files.hpp"

namespace weft::detail {
namespace {

namespace fs = std::filesystem;
using Names = std::vector<std::string>;

/// A variant's has its name in the middle: "model.safetensors.index.fp16.json".
bool is_index(std::string_view name) {
  return match("*.index.json", name) || match("*.index.*.json", name);
}

Names matching(const Names& names, std::string_view pattern) {
  Names found;
  for (const std::string& name : names) {
    // macOS leaves a hidden twin beside each file on other file systems.
    if (!name.starts_with("._") && match(pattern, name)) found.push_back(name);
  }
  std::ranges::sort(found);
  return found;
}

/// The files that tell what a folder holds. Of several forms of one model, the safest is taken.
Names leading_names(const Names& names) {
  for (const char* pattern : {".metadata", "__*.metadata", "*.distcp", "model.safetensors",
                              "model.safetensors.index.json", "diffusion_pytorch_model.safetensors",
                              "*.safetensors.index.json", "*.safetensors.index.*.json",
                              "*.bin.index.json", "*.safetensors", "pytorch_model.bin",
                              "*.bin.index.*.json", "*_model.bin", "metadata.json"}) {
    if (Names found = matching(names, pattern); !found.empty()) return found;
  }
  return {};
}

Json read_json(const fs::path& path, std::vector<std::string>* warnings = nullptr) {
  open_part(path);
  return parse_json(read_text(path, 256 << 20), path,
                    {.if_broken = Error::Kind::damaged, .warnings = warnings});
}

std::string start_of(const fs::path& path) {
  const File file = open_part(path);
  std::string start = Window(file).read(0, std::min<std::int64_t>(file.size(), 256));
  if (start.starts_with("version https://git-lfs")) {
    bad_input("'{}' is a Git LFS pointer, and not the weights; run 'git lfs pull'", path.string());
  }
  return start;
}

void list_weights(Listing& listing, const Names& names) {
  Names safetensors;
  for (const std::string& name : names) {
    const std::string start = start_of(listing.path_of(listing.number_of(name)));
    const bool is_torch = start.starts_with(zip_magic) || is_old_torch_file(start);
    // The length of a safetensors header can look like the start of a ZIP archive.
    const std::size_t json = start.find_first_not_of(" \t\r\n", 8);
    const bool has_json = start.size() > 8 && (json == std::string::npos || start[json] == '{');
    if (!is_torch && !has_json && !start.empty() && !lower_case(name).ends_with(".safetensors")) {
      bad_input(
          "'{}' starts neither as safetensors nor as a file of torch.save; check the path, "
          "or convert it to one of those",
          (listing.folder / name).string());
    }
    if (!is_torch || has_json) {
      safetensors.push_back(name);
      continue;
    }
    listing.format = CheckpointFormat::torch;
    list_torch_file(listing, name);
  }
  if (!safetensors.empty()) list_safetensors(listing, safetensors);
}

void list_by_index(Listing& listing, const std::string& name) {
  const fs::path path = listing.path_of(listing.number_of(name));
  const Json index = read_json(path, &listing.warnings);
  const auto map = index.find("weight_map");
  std::set<std::string> names;
  reading(path, [&] {
    if (map == index.end() && !is_index(name))
      bad_input("'{}' has no weight_map, so it is no index; give the model's folder",
                path.string());
    if (map == index.end() || !map->is_object()) damaged("it has no weight_map");
    for (const auto& [key, file] : map->items()) {
      if (!file.is_string()) damaged("its weight_map has {:.100} as a file", file.dump());
      listing.indexed[key] = listing.number_of(*names.insert(file.get<std::string>()).first);
    }
  });
  list_weights(listing, {names.begin(), names.end()});
  for (const auto& [key, file] : map->items()) {
    if (listing.index.contains(key) || listing.left_out.contains(key)) continue;
    damaged("'{}' says that '{:.200}' is in '{}', which lacks it; download them again",
            path.string(), key, file.get<std::string>());
  }
}

/// Without an index, only their names tell that "model-00002-of-00003" is missing. Returns the end
/// of the names of a set that lacks some.
std::optional<std::string> incomplete_set(const Names& names) {
  std::map<std::string, std::set<std::string_view>> numbers_of;
  for (const std::string& name : names) {
    const auto parts = match("*-of-*", name);
    if (parts)
      numbers_of[std::string(parts->at(1))].insert(
          parts->at(0).substr(parts->at(0).rfind('-') + 1));
  }
  for (const auto& [end, numbers] : numbers_of) {
    if (numbers.size() < std::strtoull(end.c_str(), nullptr, 10)) return "-of-" + end;
  }
  return std::nullopt;
}

/// A save without collectives leaves a `.metadata` for each rank, and none for all.
void require_one_save(const fs::path& folder) {
  const Names names = names_in(folder);
  const Names of_ranks = matching(names, "__*.metadata");
  if (of_ranks.empty()) return;
  if (!matching(names, ".metadata").empty()) {
    damaged("'{}' has both .metadata and {}, from two saves; move those of the older one away",
            folder.string(), of_ranks[0]);
  }
  std::set<std::string> ranks;
  for (std::size_t rank = 0; rank < of_ranks.size(); ++rank) ranks.insert(std::to_string(rank));
  for (const std::string& name : matching(names, "__*_*.distcp"))
    ranks.emplace(match("__*_*", name)->at(0));
  for (const std::string& rank : ranks) open_part(folder / fmt::format("__{}.metadata", rank));
}

void warn_of_unknown_ranks(Listing& listing, std::size_t ranks) {
  listing.warnings.push_back(fmt::format(
      "'{}' has the files of {} rank{}, and does not record how many saved it. If there were more, "
      "tensors are missing or cut short",
      listing.folder.string(), ranks, ranks == 1 ? "" : "s"));
}

/// PyTorch names a rank's files "shard-00002-model-...", from 1.
void warn_of_missing_ranks(Listing& listing, const Names& names) {
  std::set<std::uint64_t> ranks;
  for (const std::string& name : matching(names, "shard-*"))
    ranks.insert(std::strtoull(name.substr(6).c_str(), nullptr, 10));
  if (ranks.empty()) return;
  if (*ranks.rbegin() > ranks.size()) {
    listing.warnings.push_back(fmt::format(
        "'{}' has no file of some ranks before its last, shard-{:05}; unless they had nothing to "
        "save, tensors are missing",
        listing.folder.string(), *ranks.rbegin()));
  }
  warn_of_unknown_ranks(listing, ranks.size());
}

/// Whether any file that an index names is there. A later save in one file leaves the index behind.
bool is_current(const fs::path& index) {
  Json json;
  try {
    json = read_json(index);
  } catch (const Error& error) {
    if (error.kind() == Error::Kind::io) throw;
  }
  const auto map = json.find("weight_map");
  return map != json.end() && std::any_of(map->begin(), map->end(), [&](const Json& file) {
           return file.is_string() && path_exists(index.parent_path() / file.get<std::string>());
         });
}

void warn_of_other_weights(Listing& listing) {
  // "pytorch_model.bin" is as a rule "model.safetensors" in another form.
  const auto stem_of = [](std::string_view name) {
    if (name.starts_with("pytorch_")) name.remove_prefix(8);
    return name.substr(0, name.find_first_of(".-"));
  };
  std::set<fs::path> read;
  for (const std::string& name : listing.files) read.insert(fs::path(name).lexically_normal());
  Names others = visible_names_in(listing.folder);
  std::erase_if(others, [&](const std::string& name) {
    const bool is_pickled = match("*model*.bin", name) || match("*.bin.index*.json", name);
    const bool is_twin = is_pickled && listing.format == CheckpointFormat::hf &&
                         stem_of(name) == stem_of(listing.files[0]);
    return read.contains(name) || is_twin ||
           !(is_pickled || is_index(name) || name.ends_with(".safetensors"));
  });
  if (others.empty()) return;
  std::ranges::stable_partition(others, is_index);
  listing.warnings.push_back(
      fmt::format("'{}' is read by '{}', and not '{}'{}; to read other weights, give their path",
                  listing.folder.string(), listing.files[0], others[0],
                  others.size() > 1 ? fmt::format(" or {} more files", others.size() - 1) : ""));
}

/// Refuses Megatron's other back ends.
bool is_megatron(Listing& listing) {
  const fs::path path = listing.folder / "metadata.json";
  const Json json = path_exists(path) ? read_json(path) : Json();
  if (!json.contains("sharded_backend")) return false;
  if (json["sharded_backend"] != "torch_dist") {
    bad_input("'{}' is in Megatron's format {:.40}; save it as torch_dist", listing.folder.string(),
              json["sharded_backend"].dump());
  }
  listing.number_of("metadata.json");
  return true;
}

void list_folder(Listing& listing) {
  const Names names = leading_names(names_in(listing.folder));
  const std::string& first = names.at(0);
  const auto is_shard = [&](const std::string& name) {
    return name.ends_with(".safetensors") &&
           (match("*-of-*", name) || has_offsets(listing.folder / name));
  };
  if (first.ends_with(".distcp")) {
    damaged("'{}' lacks its .metadata. The save did not finish, or a copy left out hidden files",
            listing.folder.string());
  }
  if (first.ends_with(".metadata") || first == "metadata.json") {
    require_one_save(listing.folder);
    listing.format = is_megatron(listing) ? CheckpointFormat::megatron : CheckpointFormat::dcp;
    list_dcp(listing, first == "metadata.json" ? Names{".metadata"} : names);
    if (listing.format == CheckpointFormat::megatron && path_exists(listing.folder / "common.pt"))
      list_torch_file(listing, "common.pt");
    if (first.starts_with("__")) warn_of_unknown_ranks(listing, names.size());
    return;
  }
  if (names.size() == 1 && is_index(first)) {
    list_by_index(listing, first);
  } else if (names.size() == 1 && is_current(listing.folder / (first + ".index.json"))) {
    list_by_index(listing, first + ".index.json");
  } else if (names.size() == 1 || std::ranges::all_of(names, is_shard)) {
    if (const auto end = incomplete_set(names)) {
      damaged("'{}' lacks some of the files that end in '{}'; download the rest",
              listing.folder.string(), *end);
    }
    list_weights(listing, names);
    warn_of_missing_ranks(listing, names);
  } else {
    bad_input("'{}' has both '{}' and '{}'; give the path of one", listing.folder.string(), first,
              names[1]);
  }
  warn_of_other_weights(listing);
}

}  // namespace

bool is_foreign(const fs::path& path) {
  if (!is_folder(path)) return path_exists(path);
  const Names names = names_in(path);
  return matching(names, "index-0.bin").empty() &&
         matching(names, "rank-0*-*.safetensors").empty() && !leading_names(names).empty();
}

Listing list_foreign(const fs::path& path) {
  Listing listing;
  const std::string name = path.filename();
  listing.folder = is_folder(path) ? path : folder_of(path);
  if (is_folder(path)) {
    list_folder(listing);
  } else if (std::error_code ignored; fs::is_other(path, ignored)) {
    bad_input("'{}' is a pipe or a device; give a file or a folder", path.string());
  } else if (name.ends_with(".metadata") || name.ends_with(".distcp") || name == "manifest.json" ||
             match("shard-*-of-*.safetensors", name)) {
    bad_input("'{}' is only a part of a checkpoint; give its folder", path.string());
  } else if (name.ends_with(".json")) {
    list_by_index(listing, name);
  } else {
    list_weights(listing, {name});
    if (const auto end = incomplete_set({name}))
      listing.leave_out('*' + *end, "only one of these files was given; give their folder");
  }
  listing.check();
  return listing;
}

}  // namespace weft::detail
