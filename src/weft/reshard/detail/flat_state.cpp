#include "weft/reshard/detail/flat_state.hpp"

#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/text/utf8.hpp"

namespace weft::detail {
namespace {

void check_key(const std::string& key) {
  if (!can_be_key(key)) {
    bad_input(
        "state: '{:.200}' cannot be a key; use up to {} bytes of UTF-8, other than '__metadata__'",
        key, max_key_bytes);
  }
}

[[noreturn]] void refuse_twice(std::string_view key) {
  bad_input("state: '{}' was added twice; give each part its own name", key);
}

/// Runs `work`, and names the key in its Error.
template <class Work>
void for_key(std::string_view key, const Work& work) {
  try {
    work();
  } catch (const Error& error) {
    fail(error.kind(), "state: '{}': {}", key, error.what());
  }
}

Strided bytes_of(std::string& text) {
  return row_major(reinterpret_cast<std::byte*>(text.data()), 1, Extents(1, std::ssize(text)));
}

}  // namespace

bool can_be_key(std::string_view key) {
  return !key.empty() && key.size() <= max_key_bytes && key != "__metadata__" && is_utf8(key);
}

FlatState::FlatState(const Contents& contents, Use use) : contents_(contents), use_(use) {
  items.reserve(contents.tensors.size());
  for (const Piece& piece : contents.tensors)
    add_tensor(piece.key, piece.tensor, piece.stream.get());
  for (const auto& [key, object] : contents.objects) add_object(key, object);
  for (const auto& entry : contents.factories) {
    const Factory& factory = entry.second;
    if (!is_persistent(entry.first)) continue;
    for_key(entry.first, [&] {
      if (!factory.build) bad_input("the factory has no `build`; give it one");
      built_.emplace_back(&factory, factory.build(entry.first, factory));
    });
    for (const Factory::Part& part : built_.back().second)
      add_tensor(part.key, part.tensor, nullptr);
  }
  for (const auto& [name, list] : contents.lists) {
    if (is_persistent(name) && !lists.emplace(name, &list).second) refuse_twice(name);
  }
  add_values();
  for (const auto& [key, require] : contents.preconditions) {
    if (is_persistent(key)) for_key(key, require);
  }
  check_unique_keys();
}

bool FlatState::is_persistent(std::string_view key) const {
  return std::ranges::none_of(contents_.non_persistent, [&](const std::string& root) {
    return key.starts_with(root) && (key.size() == root.size() || key[root.size()] == '.');
  });
}

std::optional<std::string> FlatState::misfit_of(const std::string& key,
                                                const SharedValues& saved) const {
  const auto stored = saved.settings.find(key);
  if (stored == saved.settings.end()) return "";
  if (stored->second == settings.at(key)) return std::nullopt;
  for (const auto& [judged, judge] : contents_.judges) {
    if (judged != key) continue;
    const std::optional<std::string> reason = judge(key, saved);
    return reason && !reason->empty() ? " (" + *reason + ")" : reason;
  }
  return "";
}

SharedValues FlatState::shared_values() const {
  SharedValues values{{}, settings};
  for (const auto& [key, variable] : variables) {
    const CommonValue& value = values.common.emplace(key, variable->get()).first->second;
    if (const auto* const text = std::get_if<std::string>(&value);
        text != nullptr && !is_utf8(*text)) {
      bad_input("state: '{}' is not UTF-8 text; store other bytes as a ShardedObject", key);
    }
  }
  return values;
}

std::vector<std::size_t> FlatState::streams() const {
  std::vector<std::size_t> streamed;
  for (std::size_t item = 0; item < items.size(); ++item) {
    if (items[item].stream != nullptr) streamed.push_back(item);
  }
  std::ranges::sort(streamed, {}, [&](std::size_t item) { return items[item].key; });
  return streamed;
}

void FlatState::add_list_pieces(const std::string& name, std::vector<Piece> pieces) {
  const std::size_t first = items.size();
  for (Piece& given : pieces) {
    given.key.insert(0, name + '.');
    const Piece& piece = list_pieces_.emplace_back(std::move(given));
    add_tensor(piece.key, piece.tensor, piece.stream.get());
  }
  for (Item& item : std::span(items).subspan(first)) item.is_of_list = true;
  check_unique_keys();
}

void FlatState::make_room(Item& object, std::int64_t bytes) {
  object.memory = bytes_of(object_bytes_.emplace_back(static_cast<std::size_t>(bytes), '\0'));
}

void FlatState::finish_load(const std::vector<std::string>& absent_keys) const {
  for (const Item& item : items) {
    if (item.object == nullptr || item.memory.base == nullptr) continue;
    for_key(item.key, [&] {
      item.object->load({reinterpret_cast<const char*>(item.memory.base),
                         static_cast<std::size_t>(item.memory.shape[0])});
    });
  }
  for (const auto& [factory, parts] : built_) {
    const auto was_loaded = [&](const Factory::Part& part) {
      return is_persistent(part.key) && !std::ranges::binary_search(absent_keys, part.key);
    };
    if (factory->merge && (parts.empty() || std::ranges::any_of(parts, was_loaded)))
      factory->merge(parts, *factory);
  }
}

void FlatState::add_tensor(const std::string& key, const ShardedTensor& tensor,
                           SlabStream* stream) {
  if (!is_persistent(key)) return;
  check_key(key);
  const TensorData& data = tensor.data;
  for_key(key, [&] {
    tensor.validate();
    if (stream != nullptr || volume(data.shape) == 0) return;
    if (data.pointer == nullptr) bad_input("a piece has no data; point it at its values");
    if (use_ == Use::load && data.is_read_only)
      bad_input("its data is const; give memory that can be loaded into");
  });
  const auto prepended = static_cast<std::size_t>(tensor.options.prepended_axes);
  Item item{.key = key,
            .facts = {data.type, false, Extents(tensor.global_shape)},
            .box = {Extents(tensor.global_offset), Extents(prepended, 1)},
            .memory = strided_of(data),
            .is_main = is_main_replica(tensor.options.replica_id),
            .may_resize = tensor.options.allow_shape_mismatch,
            .stream = stream};
  for (const std::int64_t extent : tensor.local_shape) item.box.shape.push_back(extent);
  const Strided given = item.memory;
  if (!tensor.flat_range) {
    item.memory.shape = item.box.shape;
    item.memory.strides = Extents(prepended);
    for (const std::int64_t stride : given.strides) item.memory.strides.push_back(stride);
    return items.push_back(item);
  }
  std::int64_t origin = 0;
  for (const Region& box :
       boxes_of_run(item.box, tensor.flat_range->begin, tensor.flat_range->end)) {
    Item& part = items.emplace_back(item);
    part.box = box;
    part.memory.origin = origin;
    part.memory.shape = box.shape;
    part.memory.strides = row_major(nullptr, given.strides[0], box.shape).strides;
    origin += volume(box.shape) * given.strides[0];
  }
  if (tensor.flat_range->begin < tensor.flat_range->end) return;
  // It holds nothing, but still asks for the key, and must agree on the tensor.
  item.box.shape = Extents(item.box.shape.size());
  item.memory.shape = item.memory.strides = item.box.shape;
  if (item.box.shape.size() > 0) items.push_back(item);
}

void FlatState::add_object(const std::string& key, const ShardedObject& object) {
  if (!is_persistent(key)) return;
  check_key(key);
  const Shape cell(object.global_shape.size(), 1);
  for_key(key, [&] {
    auto fault = fault_in_shape(object.global_shape);
    if (!fault) fault = fault_in_box(object.global_offset, cell, object.global_shape);
    if (fault) bad_input("{}; give the object a cell of its grid", *fault);
    if (use_ == Use::save ? !object.save : !object.load)
      bad_input("the object lacks `save` or `load`; give it both");
    items.push_back({.key = key,
                     .facts = {ElementType::u8, true, Extents(object.global_shape)},
                     .box = {Extents(object.global_offset), Extents(cell)},
                     .is_main = is_main_replica(object.replica_id),
                     .object = &object});
    if (use_ == Use::save)
      items.back().memory = bytes_of(object_bytes_.emplace_back(object.save()));
  });
}

void FlatState::add_values() {
  for (const auto& [key, variable] : contents_.common) {
    check_key(key);
    if (is_persistent(key) && !variables.emplace(key, &variable).second) refuse_twice(key);
  }
  for (const auto& [key, value] : contents_.settings) {
    check_key(key);
    if (!is_utf8(value)) bad_input("state: the value of setting '{}' must be UTF-8 text", key);
    if (is_persistent(key) && !settings.emplace(key, value).second) refuse_twice(key);
  }
  for (const auto& [key, setting] : contents_.recorded) {
    if (is_persistent(key) && can_be_key(key)) recorded.emplace_back(key, setting.get());
  }
}

void FlatState::check_unique_keys() const {
  std::map<std::string_view, int> pieces_of_streams;
  for (const std::size_t item : streams()) pieces_of_streams[items[item].key] = 0;
  for (const Item& item : items) {
    const auto streamed = pieces_of_streams.find(item.key);
    if (variables.contains(item.key) ||
        (streamed != pieces_of_streams.end() && ++streamed->second > 1))
      refuse_twice(item.key);
  }
}

}  // namespace weft::detail
