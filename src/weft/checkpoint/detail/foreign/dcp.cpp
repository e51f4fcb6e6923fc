// Lists PyTorch's distributed checkpoints, and Megatron's `torch_dist` on top of them.
#include <algorithm>
#include <charconv>

#include "weft/checkpoint/detail/foreign/listing.hpp"
#include "weft/checkpoint/detail/formats/safetensors.hpp"
#include "weft/core/detail/text/spelling.hpp"
#include "weft/reshard/detail/flat_state.hpp"

namespace weft::detail {
namespace {

using Counts = std::vector<std::int64_t>;

constexpr std::string_view common_state = "common_state/shard_0_1";

struct DcpItem {
  int file;
  Address address;
};

struct GridCell {
  std::string key;
  Extents offset;
  Extents grid;
};

/// From a name such as "rng/shard_1.0_2.2".
std::optional<GridCell> cell_named(std::string_view name) {
  constexpr std::string_view mark = "/shard_";
  const std::size_t start = name.rfind(mark);
  if (start == std::string::npos || !can_be_key(name.substr(0, start))) return std::nullopt;
  std::vector<Counts> lists;
  for (const std::string_view list : split_at(name.substr(start + mark.size()), '_')) {
    lists.emplace_back();
    for (const std::string_view digits : split_at(list, '.'))
      std::from_chars(digits.begin(), digits.end(), lists.back().emplace_back(-1));
  }
  if (lists.size() != 2 || fault_in_shape(lists[1]) ||
      fault_in_box(lists[0], Counts(lists[0].size(), 1), lists[1])) {
    return std::nullopt;
  }
  const GridCell cell{std::string(name.substr(0, start)), Extents(lists[0]), Extents(lists[1])};
  const bool is_plain =
      entry_name(cell.key, {ElementType::u8, true, cell.grid}, {cell.offset, {}}) == name;
  return is_plain ? std::optional(cell) : std::nullopt;
}

class DcpListing {
 public:
  explicit DcpListing(Listing& listing) : listing_(listing) {}

  void add_metadata(const std::string& name, bool is_of_one_rank) {
    const File file = open_part(listing_.path_of(listing_.number_of(name)));
    reading(file.path(), [&] {
      if (file.size() > max_pickle_bytes) bad_input("it is over the limit of 1 GiB");
      const std::string bytes = Window(file).read(0, file.size());
      const Pickle pickle(bytes);
      Budget budget(pickle);
      find_places(pickle.root(), budget);
      const auto entries = pickle.root().at("state_dict_metadata").as_pairs();
      for (std::size_t at = 0; at < entries.size(); at += 2) {
        const std::string_view key = entries[at]->as_text();
        budget.spend(0, key.size());
        if (listing_.admits(key)) add_entry(key, *entries[at + 1], is_of_one_rank, budget);
      }
    });
  }

  /// Objects come last, since a grid is one only if all its cells are there.
  void add_objects() {
    std::map<std::pair<std::string, Extents>, std::int64_t> cells_in;
    for (const auto& [name, item] : objects_) {
      if (const auto cell = cell_named(name)) ++cells_in[{cell->key, cell->grid}];
    }
    std::map<std::string, Extents> grids;
    for (const auto& [grid, cells] : cells_in) {
      const bool is_taken = listing_.index.contains(grid.first) || objects_.contains(grid.first);
      if (cells == volume(grid.second) && !is_taken) grids.insert(grid);
    }
    for (const auto& entry : objects_) {
      std::optional<GridCell> cell = cell_named(entry.first);
      if (cell && (!grids.contains(cell->key) || grids[cell->key] != cell->grid)) cell.reset();
      reading(listing_.path_of(entry.second.file),
              [&] { add_object(entry.first, cell, entry.second); });
    }
  }

 private:
  /// The dict in a field of the root, which may be absent or None.
  static std::span<const PyValue* const> pairs_in(const PyValue& root, std::string_view field) {
    const PyValue* const dict = root.find(field);
    if (dict == nullptr || dict->kind == PyValue::Kind::none) return {};
    return dict->as_pairs();
  }

  void find_places(const PyValue& root, Budget& budget) {
    const auto text_of = [&](const PyValue& value) {
      budget.spend(0, value.text.size());
      return value.as_text();
    };
    places_.clear();
    const auto places = pairs_in(root, "storage_data");
    for (std::size_t at = 0; at < places.size(); at += 2) {
      listing_.number_of(text_of(places[at + 1]->at("relative_path")));
      const PyValue* const offset = places[at]->find("offset");
      const bool has_offset = offset != nullptr && offset->kind != PyValue::Kind::none;
      places_[{text_of(places[at]->at("fqn")), has_offset ? offset->as_counts() : Counts()}] =
          places[at + 1];
    }
    logical_shapes_.clear();
    const auto extras = pairs_in(root, "mcore_data");
    for (std::size_t at = 0; at < extras.size(); at += 2) {
      if (const PyValue* const shape = extras[at + 1]->find("nd_reformulated_orig_global_shape"))
        logical_shapes_[text_of(*extras[at])] = shape->as_counts();
    }
    is_from_weft_ = root.find("weft_settings") != nullptr;
    const auto settings = pairs_in(root, "weft_settings");
    for (std::size_t at = 0; at < settings.size(); at += 2)
      listing_.values.settings.emplace(text_of(*settings[at]), text_of(*settings[at + 1]));
  }

  DcpItem item_at(std::string_view key, const Counts& offset, Address::Kind kind) {
    const auto found = places_.find({key, offset});
    if (found == places_.end())
      damaged("it does not say where '{}' at {} is stored", key, to_string(offset));
    const PyValue& place = *found->second;
    DcpItem item{listing_.number_of(place.at("relative_path").as_text()), {kind}};
    item.address.view.storage = {place.at("offset").as_count(), place.at("length").as_count()};
    const PyValue* const transforms = place.find("transform_descriptors");
    if (transforms == nullptr || transforms->kind == PyValue::Kind::none) return item;
    for (const PyValue* transform : transforms->as_list()) {
      if (transform->as_text() != "stream.zstd/1" ||
          std::exchange(item.address.is_compressed, true))
        throw Unsupported(fmt::format("it is stored through '{:.100}'", transform->text));
    }
    return item;
  }

  void add_entry(std::string_view key, const PyValue& entry, bool is_of_one_rank, Budget& budget) {
    const auto is_copy = [&](const Counts& offset) {
      if (!is_of_one_rank || seen_.emplace(key, offset).second) return false;
      listing_.leave_out(
          "(copies)",
          fmt::format("of what several ranks saved, such as '{}', only one is read", key));
      return true;
    };
    try {
      if (entry.type_name().ends_with(".BytesStorageMetadata")) {
        if (!is_copy({})) objects_.emplace(key, item_at(key, {}, Address::Kind::object_item));
        return;
      }
      const PyValue* const properties = entry.at("properties").state;
      if (properties == nullptr) damaged("'{}' has no type", key);
      const ElementType type = type_of_dtype(properties->at(0));
      const Counts shape = entry.at("size").as_counts();
      if (const auto fault = fault_in_shape(shape)) throw Unsupported(*fault);
      if (volume(shape) == 0)
        return listing_.add_piece(key, {type, false, Extents(shape)}, whole_of(Extents(shape)), 0,
                                  {});
      std::size_t chunks = 0;
      for (const PyValue* chunk : entry.at("chunks").as_list()) {
        budget.spend(0, key.size());
        const Counts offset = chunk->at("offsets").as_counts();
        const Counts sizes = chunk->at("sizes").as_counts();
        if (std::ranges::count(sizes, 0) > 0) continue;
        if (const auto fault = fault_in_box(offset, sizes, shape))
          damaged("in '{}', {}", key, *fault);
        ++chunks;
        if (is_copy(offset)) continue;
        add_chunk(key, {type, false, Extents(shape)}, {Extents(offset), Extents(sizes)},
                  item_at(key, offset, Address::Kind::tensor_item));
      }
      if (chunks == 0 && !is_of_one_rank) damaged("it has no chunk of '{}'", key);
    } catch (const Unsupported& reason) {
      listing_.index.erase(std::string(key));
      listing_.leave_out(key, reason.what());
    }
  }

  // With SerializationFormat.SAFETENSORS, the tensors of a file are one safetensors at its end, and
  // the metadata gives each of them the place where that starts.
  StoredView view_in_safetensors(std::string_view key, ElementType type, const Region& chunk,
                                 const DcpItem& item) {
    const auto [file, is_new] = safetensors_.try_emplace(item.file);
    if (is_new)
      file->second = safetensors_at(listing_, item.file, item.address.view.storage.position);
    const auto found = file->second.find(std::string(key));
    if (found == file->second.end() || found->second.second.type != type ||
        found->second.first.offset != chunk.offset || found->second.first.shape != chunk.shape) {
      damaged("'{}' lacks its chunk of '{}' at {}",
              listing_.files[static_cast<std::size_t>(item.file)], key, to_string(chunk.offset));
    }
    return found->second.second;
  }

  // Megatron cuts a flattened tensor into equal blocks. It stores it with an axis for the block's
  // place on each of its own, and a last axis for the block's elements.
  void add_chunk(std::string_view key, const TensorFacts& stored, const Region& chunk,
                 DcpItem item) {
    item.address.view.type = stored.type;
    item.address.view.shape = chunk.shape;
    // An archive is longer than its values.
    if (item.address.view.storage.bytes == volume(chunk.shape) * size_of(stored.type) &&
        !item.address.is_compressed)
      item.address = {.view = view_in_safetensors(key, stored.type, chunk, item)};
    const auto logical = logical_shapes_.find(key);
    if (logical == logical_shapes_.end())
      return listing_.add_piece(key, stored, chunk, item.file, item.address);

    const Counts& shape = logical->second;
    const std::size_t axes = shape.size();
    bool fits = stored.shape.size() == axes + 1 && !fault_in_shape(shape) &&
                volume(shape) == volume(stored.shape) && volume(chunk.shape) == chunk.shape[axes];
    Region block;
    for (std::size_t axis = 0; fits && axis < axes; ++axis) {
      fits = shape[axis] % stored.shape[axis] == 0;
      block.shape.push_back(shape[axis] / stored.shape[axis]);
      block.offset.push_back(chunk.offset[axis] * block.shape[axis]);
    }
    if (!fits) {
      damaged("'{}' is stored as {}, which is no flattening of {}", key, to_string(stored.shape),
              to_string(shape));
    }
    const std::int64_t first = chunk.offset[axes];
    for (const Region& box : boxes_of_run(block, first, first + chunk.shape[axes])) {
      listing_.add_piece(key, {stored.type, false, Extents(shape)}, box, item.file, item.address);
      item.address.skipped += volume(box.shape);
    }
  }

  void add_object(const std::string& name, const std::optional<GridCell>& cell,
                  const DcpItem& item) {
    const bool is_common = listing_.format == CheckpointFormat::megatron && name == common_state &&
                           !item.address.is_compressed;
    if (!cell && !listing_.admits_new(name)) return;
    const auto add = [&](const Address& address) {
      const GridCell place = cell.value_or(GridCell{name, {}, {}});
      listing_.add_piece(place.key, {ElementType::u8, true, place.grid},
                         {place.offset, Extents(place.grid.size(), 1)}, item.file, address);
    };
    // Megatron's objects are many, and always lists.
    if (cell && !is_common && !is_from_weft_ && !item.address.is_compressed)
      return add(item.address);

    const File file = open_part(listing_.path_of(item.file));
    Window window(file, item.address.view.storage.position, item.address.view.storage.bytes);
    std::optional<File> plain;
    if (item.address.is_compressed)
      window = Window(plain.emplace(expanded(window, max_pickle_bytes)));
    const TorchArchive archive(window);
    const PyValue& value = archive.root();
    if (is_common) return list_values(listing_, archive, value.at(0), item.file);
    if (const auto common = as_common(value); common && !cell) {
      listing_.values.common[name] = *common;
    } else if (value.kind == PyValue::Kind::bytes && !is_torch_archive(value.text)) {
      add({.kind = Address::Kind::held, .held = value.text});
    } else if (plain) {
      ZipReader(window).verify();
      add({.kind = Address::Kind::held, .held = window.read(0, window.size())});
    } else {
      add(item.address);
    }
  }

  Listing& listing_;
  std::map<std::pair<std::string_view, Counts>, const PyValue*> places_;
  std::map<std::string_view, Counts> logical_shapes_;
  std::set<std::pair<std::string, Counts>> seen_;
  std::map<std::string, DcpItem> objects_;
  std::map<int, std::map<std::string, std::pair<Region, StoredView>>> safetensors_;
  bool is_from_weft_ = false;
};

}  // namespace

void list_dcp(Listing& listing, const std::vector<std::string>& metadata_names) {
  DcpListing dcp(listing);
  for (const std::string& name : metadata_names) dcp.add_metadata(name, name != ".metadata");
  dcp.add_objects();
}

}  // namespace weft::detail
