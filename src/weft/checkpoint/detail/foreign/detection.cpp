#include "weft/checkpoint/detail/foreign/detection.hpp"

#include <algorithm>

#include "weft/core/detail/json.hpp"
#include "weft/core/detail/pattern.hpp"
#include "weft/core/files.hpp"

namespace weft::detail {
namespace {

namespace fs = std::filesystem;
using Names = std::vector<std::string>;

constexpr std::string_view index_pattern = "*.index.json";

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
  for (const char* pattern :
       {".metadata", "__*.metadata", "*.distcp", "model.safetensors",
        "model.safetensors.index.json", "*.safetensors.index.json", "*.safetensors",
        "pytorch_model.bin", "pytorch_model.bin.index.json", "metadata.json"}) {
    if (Names found = matching(names, pattern); !found.empty()) return found;
  }
  return {};
}

Json read_json(const fs::path& path) {
  open_part(path);
  return reading(path, [&] { return parse_stored_json(read_text(path, 256 << 20), path, 16); });
}

std::string start_of(const fs::path& path) {
  const File file = open_part(path);
  std::string start = Window(file).read(0, std::min<std::int64_t>(file.size(), 32));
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
    if (!is_torch || (start.size() > 8 && start[8] == '{')) {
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
  const Json index = read_json(path);
  const auto map = index.find("weight_map");
  std::set<std::string> names;
  reading(path, [&] {
    if (map == index.end() || !map->is_object()) damaged("it has no weight_map");
    for (const Json& file : *map) {
      if (!file.is_string()) damaged("its weight_map has {:.100} as a file", file.dump());
      listing.number_of(*names.insert(file.get<std::string>()).first);
    }
  });
  list_weights(listing, {names.begin(), names.end()});
  for (const auto& [key, file] : map->items()) {
    if (listing.index.contains(key) || listing.left_out.contains(key)) continue;
    damaged("'{}' says that '{:.200}' is in '{}', but no file has it; download them again",
            path.string(), key, file.get<std::string>());
  }
}

/// Without an index, only their names tell that "model-00002-of-00003" is missing.
void require_all_numbers(const fs::path& folder, const Names& names) {
  std::map<std::string, std::size_t> found_of;
  for (const std::string& name : names) {
    const auto parts = match("*-of-*.safetensors", name);
    if (parts && !name.starts_with("shard-")) ++found_of[std::string(parts->at(1))];
  }
  for (const auto& [total, found] : found_of) {
    if (found >= std::strtoull(total.c_str(), nullptr, 10)) continue;
    damaged("'{}' has only {} of the files that end in '-of-{}.safetensors'; download the rest",
            folder.string(), found, total);
  }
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
  if (first.ends_with(".distcp")) {
    damaged("'{}' lacks its .metadata. The save did not finish, or a copy left out hidden files",
            listing.folder.string());
  }
  if (first.ends_with(".metadata") || first == "metadata.json") {
    listing.format = is_megatron(listing) ? CheckpointFormat::megatron : CheckpointFormat::dcp;
    list_dcp(listing, first == "metadata.json" ? Names{".metadata"} : names);
    if (listing.format == CheckpointFormat::megatron && path_exists(listing.folder / "common.pt"))
      list_torch_file(listing, "common.pt");
  } else if (!match(index_pattern, first)) {
    require_all_numbers(listing.folder, names);
    list_weights(listing, names);
  } else if (names.size() == 1) {
    list_by_index(listing, first);
  } else {
    bad_input("'{}' has both '{}' and '{}'; give the path of one", listing.folder.string(), first,
              names[1]);
  }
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
  } else if (match(index_pattern, name)) {
    list_by_index(listing, name);
  } else if (name.ends_with(".metadata") || name.ends_with(".distcp") || name == "manifest.json" ||
             match("shard-*-of-*.safetensors", name)) {
    bad_input("'{}' is only a part of a checkpoint; give its folder", path.string());
  } else {
    list_weights(listing, {name});
  }
  listing.check();
  return listing;
}

}  // namespace weft::detail
