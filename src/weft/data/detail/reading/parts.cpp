#include "weft/data/detail/reading/parts.hpp"

#include <map>
#include <set>

#include "weft/core/detail/encoding/codec.hpp"
#include "weft/core/detail/log.hpp"
#include "weft/core/detail/text/spelling.hpp"
#include "weft/data/detail/formats/pack_manifest.hpp"
#include "weft/data/detail/reading/opening.hpp"

namespace weft::detail {
namespace {

namespace fs = std::filesystem;

class PartLister {
 public:
  explicit PartLister(fs::path left_out) : left_out_(std::move(left_out)) {}

  void add(const fs::path& path, int depth) {
    if (!is_folder(path)) return add_file(named_token_file(path));
    if (claims_to_be_pack(path)) return put({path, true});
    check_folder_depth(path, depth);
    if (const auto chunks = read_litdata_index(path)) return add_litdata(path, *chunks);
    for (const std::string& name : visible_names_in(path)) {
      const fs::path entry = path / name;
      const std::string extension = lower_case(entry.extension().string());
      if (extension == ".bin" || extension == ".npy") {
        put({entry});
      } else if (is_folder(entry)) {
        if (!is_same_place(entry, left_out_)) add(entry, depth + 1);
      } else if (extension == ".idx" && !path_exists(named_token_file(entry))) {
        damaged("'{}' has no .bin beside it; copy that too", entry.string());
      }
    }
  }

  Encoder parts;

 private:
  void add_file(const fs::path& path) {
    if (!path.filename().string().starts_with("chunk-")) return put({path});
    const auto [index, is_new] = indexes_.try_emplace(folder_of(path));
    if (is_new) {
      for (LitdataChunk& chunk :
           read_litdata_index(folder_of(path)).value_or(std::vector<LitdataChunk>()))
        index->second.emplace(chunk.name, chunk);
    }
    const auto chunk = index->second.find(path.filename());
    put({path, false, chunk == index->second.end() ? std::nullopt : std::optional(chunk->second)});
  }

  void add_litdata(const fs::path& folder, const std::vector<LitdataChunk>& chunks) {
    std::set<std::string> listed;
    for (const LitdataChunk& chunk : chunks) {
      if (!listed.insert(chunk.name).second)
        file_is_damaged(folder / litdata_index_name,
                        fmt::format("it lists '{}' twice", chunk.name));
      put({folder / chunk.name, false, chunk});
    }
    for (const std::string& name : visible_names_in(folder)) {
      if (!name.ends_with(".bin") || listed.contains(name)) continue;
      return warn_once("'{}' has files that its {} does not list, such as '{}'; they are left out",
                       folder.string(), litdata_index_name, name);
    }
  }

  void put(const DatasetPart& part) {
    parts.text(part.path.string()).flag(part.is_pack).flag(part.listed.has_value());
    if (part.listed) parts.number(static_cast<int>(part.listed->type)).number(part.listed->tokens);
  }

  fs::path left_out_;
  std::map<fs::path, std::map<std::string, LitdataChunk>> indexes_;
};

}  // namespace

std::string list_parts(const std::vector<fs::path>& paths, const fs::path& left_out) {
  if (paths.empty()) bad_input("there is nothing to open; name a token file or a folder");
  PartLister lister(left_out);
  for (const fs::path& path : paths) {
    const std::size_t before = lister.parts.bytes().size();
    lister.add(path, 0);
    if (lister.parts.bytes().size() > before) continue;
    bad_input(
        "'{}' is not a packed folder, and has no .bin or .npy files; make one with 'weft data "
        "pack'",
        path.string());
  }
  return lister.parts.bytes();
}

std::vector<DatasetPart> decode_parts(std::string_view bytes) {
  std::vector<DatasetPart> parts;
  for (Decoder in(bytes); in.has_more();) {
    DatasetPart& part = parts.emplace_back(DatasetPart{in.text(), in.flag()});
    if (in.flag()) part.listed = {"", static_cast<ElementType>(in.number()), in.number()};
  }
  return parts;
}

}  // namespace weft::detail
