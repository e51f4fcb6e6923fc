#pragma once

#include <cstring>
#include <functional>

#include "support/views.hpp"
#include "weft/state/tensor_data.hpp"

namespace weft::test {

/// The tree, straight from its definition.
inline float plain_tree_sum(std::int64_t begin, std::int64_t end,
                            const std::function<float(std::int64_t)>& leaf) {
  if (end - begin == 1) return leaf(begin);
  std::int64_t half = 1;
  while (2 * half < end - begin) half *= 2;
  return plain_tree_sum(begin, begin + half, leaf) + plain_tree_sum(begin + half, end, leaf);
}

inline constexpr std::array float_types{ElementType::f32, ElementType::bf16, ElementType::f16};

inline float rounded_to(ElementType type, float value) {
  if (type == ElementType::f32) return value;
  return type == ElementType::bf16 ? static_cast<float>(BFloat16(value))
                                   : static_cast<float>(Float16(value));
}

/// One axis, in the memory of `Space`.
inline TensorData floats_in_space(ElementType type, const std::vector<float>& values) {
  if (type == ElementType::f32) return to_space(values);
  if (type == ElementType::bf16)
    return to_space(std::vector<BFloat16>(values.begin(), values.end()));
  return to_space(std::vector<Float16>(values.begin(), values.end()));
}

inline std::vector<float> floats_on_host(const TensorData& data) {
  std::int64_t count = 1;
  for (const std::int64_t extent : data.shape) count *= extent;
  const auto widened = [&]<class T>(T* values) {
    const std::vector<T> narrow = to_host(values, count);
    return std::vector<float>(narrow.begin(), narrow.end());
  };
  if (data.type == ElementType::f32) return widened(static_cast<float*>(data.pointer));
  if (data.type == ElementType::bf16) return widened(static_cast<BFloat16*>(data.pointer));
  return widened(static_cast<Float16*>(data.pointer));
}

inline bool have_equal_bytes(const std::vector<float>& one, const std::vector<float>& other) {
  return one.size() == other.size() &&
         (one.empty() || std::memcmp(one.data(), other.data(), one.size() * sizeof(float)) == 0);
}

}  // namespace weft::test
