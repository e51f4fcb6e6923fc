#pragma once

#include <vector>

#include "weft/core/detail/kernels/buffers.hpp"

// Tests reach the memory of `Space` only through these, so that they also run on a GPU.
namespace weft::test {

template <class T>
Vector<T> to_space(const std::vector<T>& values) {
  auto view = allocate<T>("weft::test::values", std::ssize(values));
  detail::copy_from_host(Space(), view.data(), values.data(), std::ssize(values));
  return view;
}

template <class T>
Matrix<T> to_space(const std::vector<T>& values, std::int64_t columns) {
  const auto width = static_cast<std::size_t>(columns);
  Matrix<T> view("weft::test::rows", values.size() / width, width);
  detail::copy_from_host(Space(), view.data(), values.data(), std::ssize(values));
  return view;
}

template <class T>
std::vector<T> to_host(const T* values, std::int64_t count) {
  std::vector<T> copy(static_cast<std::size_t>(count));
  detail::copy_to_host(Space(), copy.data(), values, count);
  return copy;
}

template <class View>
auto to_host(const View& view) {
  return to_host<typename View::non_const_value_type>(view.data(),
                                                      static_cast<std::int64_t>(view.size()));
}

}  // namespace weft::test
