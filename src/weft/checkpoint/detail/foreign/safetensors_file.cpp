// Lists safetensors files, whether they hold whole tensors or one rank's pieces.
#include <algorithm>

#include "weft/checkpoint/detail/foreign/listing.hpp"
#include "weft/checkpoint/detail/formats/safetensors.hpp"
#include "weft/core/detail/encoding/json.hpp"
#include "weft/core/detail/encoding/little_endian.hpp"
#include "weft/state/detail/strided.hpp"

namespace weft::detail {
namespace {

using Counts = std::vector<std::int64_t>;

struct HeaderEntry {
  int file;
  Region box;
  StoredView view;
};

using Entries = std::map<std::string, std::vector<HeaderEntry>>;

Counts counts_in(const Json& list, std::string_view key) {
  const auto is_count = [](const Json& item) {
    return item.is_number_unsigned() && item.get<std::uint64_t>() <= std::uint64_t{1} << 61U;
  };
  if (!list.is_array() || !std::all_of(list.begin(), list.end(), is_count))
    damaged("'{:.200}' has {:.100} in place of a list of sizes", key, list.dump());
  return list.get<Counts>();
}

std::string header_of(const Window& window) {
  const auto bytes = number_at<std::int64_t>(window.read(0, 8), 0);
  if (bytes < 2 || bytes > max_safetensors_header)
    damaged("it does not start as safetensors and torch.save files do");
  return window.read(8, bytes);
}

/// As the names of safetensors' types are, of which there may be new ones.
bool is_type_name(std::string_view name) {
  return !name.empty() && name.size() < 20 && name[0] >= 'A' && name[0] <= 'Z' &&
         name.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") == std::string::npos;
}

class Header {
 public:
  Header(Listing& listing, int number, const Window& window) : listing_(listing), number_(number) {
    const std::string text = header_of(window);
    json_ = parse(text);
    if (!json_.is_object()) damaged("its header is not a JSON object");
    data_start_ = window.start() + 8 + std::ssize(text);
    data_bytes_ = window.size() - 8 - std::ssize(text);
  }

  void add_to(Entries& entries) {
    std::vector<Counts> ranges;
    if (const Json metadata = json_.value("__metadata__", Json()); !metadata.is_null())
      add_metadata(metadata);
    json_.erase("__metadata__");
    for (const auto& [key, entry] : json_.items()) {
      const Counts& range = ranges.emplace_back(counts_in(entry.at("data_offsets"), key));
      if (range.size() != 2 || range[0] > range[1]) damaged("'{:.200}' has no range of bytes", key);
      // Ranks' pieces of one tensor lie in several files, whichever an index names.
      if (!offsets_ && listing_.is_indexed_elsewhere(key, number_)) continue;
      if (listing_.admits(key)) add_entry(key, entry, range, entries);
    }
    std::ranges::sort(ranges);
    std::int64_t end = 0;
    for (const Counts& range : ranges) {
      if (range[0] != end)
        damaged("its tensors leave a gap, or overlap, at byte {}", data_start_ + end);
      end = range[1];
    }
    if (end != data_bytes_)
      damaged("it has {} bytes, not {}", data_start_ + data_bytes_, data_start_ + end);
  }

 private:
  Json parse(std::string_view text) {
    return parse_json(text, listing_.path_of(number_),
                      {.if_broken = Error::Kind::damaged, .warnings = &listing_.warnings});
  }

  void add_metadata(const Json& metadata) {
    const std::filesystem::path path = listing_.path_of(number_);
    for (const auto& [name, text] : metadata.get<std::map<std::string, std::string>>()) {
      if (name == "weft_checksums") {
        bad_input("'{}' is one rank's part of a Weft checkpoint; give the whole folder",
                  path.string());
      }
      if (name == "DCP_SHARDING_INFO") offsets_ = parse(text);
      if (name == "weft_common") listing_.values.common.merge(common_from_json(parse(text)));
      if (name == "format" && text != "pt")
        listing_.values.settings.emplace(framework_setting, text);
      if (is_reserved_metadata(name)) continue;
      if (listing_.values.settings.emplace(name, text).first->second != text) {
        listing_.warnings.push_back(fmt::format(
            "the files in '{}' differ in the setting '{:.200}', and only the first counts",
            listing_.folder.string(), name));
      }
    }
  }

  void add_entry(const std::string& key, const Json& entry, const Counts& range, Entries& entries) {
    const std::string name = entry.at("dtype");
    const std::optional<ElementType> type = element_type_named(name);
    const Counts shape = counts_in(entry.at("shape"), key);
    if (!is_type_name(name)) damaged("'{:.200}' has the type '{:.40}', which is none", key, name);
    if (!type) return listing_.leave_out(key, fmt::format("it has the type {:.40}", name));
    if (shape.size() > max_axes) return listing_.leave_out(key, fault_in_shape(shape).value());
    if (fault_in_shape(shape) || volume(shape) * size_of(*type) != range[1] - range[0])
      damaged("'{}' has {} bytes, which is not {} {}", key, range[1] - range[0], name,
              to_string(shape));
    const Counts offset =
        offsets_ ? counts_in(offsets_->at(key).at("saved_offsets"), key) : Counts(shape.size());
    if (offset.size() != shape.size()) damaged("'{}' has an offset of the wrong length", key);
    const Strided layout = row_major(nullptr, size_of(*type), Extents(shape));
    entries[key].push_back(
        {number_,
         {Extents(offset), layout.shape},
         {*type, {data_start_ + range[0], range[1] - range[0]}, 0, layout.shape, layout.strides}});
  }

  Listing& listing_;
  int number_;
  Json json_;
  std::optional<Json> offsets_;
  std::int64_t data_start_;
  std::int64_t data_bytes_;
};

void add_file(Listing& listing, int number, std::int64_t position, Entries& entries) {
  const File file = open_part(listing.path_of(number));
  listing.has_checksums = false;
  reading(file.path(), [&] {
    try {
      const Window window(file, position, std::max<std::int64_t>(file.size() - position, 0));
      Header(listing, number, window).add_to(entries);
    } catch (const Json::exception& error) {
      damaged("{:.300}", error.what());
    }
  });
}

}  // namespace

std::map<std::string, std::pair<Region, StoredView>> safetensors_at(Listing& listing, int file,
                                                                    std::int64_t position) {
  Entries entries;
  add_file(listing, file, position, entries);
  std::map<std::string, std::pair<Region, StoredView>> tensors;
  for (const auto& [key, pieces] : entries) tensors[key] = {pieces[0].box, pieces[0].view};
  return tensors;
}

bool has_offsets(const std::filesystem::path& path) {
  const File file = open_part(path);
  return reading(path, [&] {
    return header_of(Window(file)).find("\"DCP_SHARDING_INFO\"") != std::string::npos;
  });
}

void list_safetensors(Listing& listing, const std::vector<std::string>& names) {
  Entries entries;
  for (const std::string& name : names) add_file(listing, listing.number_of(name), 0, entries);

  // No file has the shape of a sharded tensor, so it is as far as the pieces reach.
  for (const auto& [key, pieces] : entries) {
    if (!listing.admits_new(key)) continue;
    Extents shape(pieces.front().box.shape.size());
    for (const HeaderEntry& piece : pieces) {
      for (std::size_t axis = 0; axis < shape.size(); ++axis)
        shape[axis] = std::max(shape[axis], piece.box.offset[axis] + piece.box.shape[axis]);
    }
    for (const HeaderEntry& piece : pieces) {
      reading(listing.path_of(piece.file), [&, &name = key] {
        listing.add_piece(name, {piece.view.type, false, shape}, piece.box, piece.file,
                          {.view = piece.view});
      });
    }
  }
}

}  // namespace weft::detail
