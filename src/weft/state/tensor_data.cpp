#include "weft/state/tensor_data.hpp"

#include "weft/core/detail/fail.hpp"
#include "weft/state/detail/strided.hpp"

namespace weft {

TensorData TensorData::as(ElementType other) const {
  if (size_of(other) != size_of(type)) {
    detail::bad_input("state: {} cannot be taken as {}; choose a type of {} bytes", name_of(type),
                      name_of(other), size_of(type));
  }
  TensorData same = *this;
  same.type = other;
  return same;
}

TensorData TensorData::slice(int axis, std::int64_t start, std::int64_t length) const {
  const auto index = static_cast<std::size_t>(axis);
  if (index >= shape.size() || start < 0 || length < 0 || length > shape[index] - start) {
    detail::bad_input(
        "state: {} elements from {} on axis {} do not lie within {}; choose a part of it", length,
        start, axis, detail::to_string(shape));
  }
  TensorData part = *this;
  part.strides.clear();
  for (const std::int64_t bytes : detail::strided_of(*this).strides)
    part.strides.push_back(bytes / size_of(type));
  part.shape[index] = length;
  if (pointer != nullptr && detail::volume(part.shape) > 0) {
    part.pointer = static_cast<std::byte*>(pointer) + start * part.strides[index] * size_of(type);
  }
  return part;
}

}  // namespace weft
