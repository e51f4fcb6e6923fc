#pragma once

#include "values/arguments.hpp"
#include "weft/core/views.hpp"
#include "weft/state/tensor_data.hpp"

// Arrays cross by DLPack, and are never copied.
namespace weft::python {

/// Python's `weft.Array`. The data's owner keeps its memory.
struct Array {
  TensorData data;
};

enum class Access { read, write };

/// With any strides, on the host or on this rank's GPU. Errors call it `name`. Needs the GIL.
TensorData import_array(nb::handle array, std::string_view name, Access access = Access::read);

/// The same for one that kernels take: in the memory of `Space`, row-major and without gaps.
TensorData import_dense(nb::handle array, std::string_view name, Access access = Access::read);

/// The same with this type and number of axes.
TensorData import_dense(nb::handle array, std::string_view name, ElementType type, int axes,
                        Access access = Access::read);

/// As NumPy and PyTorch name it.
std::string_view dtype_name(ElementType type);
ElementType dtype_named(std::string_view name);

std::int64_t element_count(const Shape& shape);

/// Memory in `Space` for results. It is used again once Python has let go of it.
class ArrayPool {
 public:
  /// Not initialised.
  TensorData take(ElementType type, const Shape& shape);

 private:
  std::vector<std::shared_ptr<Vector<std::byte>>> buffers_;
};

template <class T>
Vector<T> as_vector(const TensorData& data) {
  const std::int64_t bytes = element_count(data.shape) * size_of(data.type);
  return Vector<T>(static_cast<T*>(data.pointer), static_cast<std::size_t>(bytes) / sizeof(T));
}

/// A row for each index of the first axis. T may be narrower than the array's type.
template <class T>
Matrix<T> as_rows(const TensorData& data) {
  const Shape& shape = data.shape;
  const std::int64_t width = shape.empty() ? 1 : element_count({shape.begin() + 1, shape.end()});
  return Matrix<T>(static_cast<T*>(data.pointer),
                   static_cast<std::size_t>(shape.empty() ? 1 : shape[0]),
                   static_cast<std::size_t>(width * size_of(data.type)) / sizeof(T));
}

}  // namespace weft::python
