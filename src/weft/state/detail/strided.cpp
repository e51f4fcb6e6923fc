#include "weft/state/detail/strided.hpp"

#include <cstring>

#include "weft/core/detail/memory/streaming_copy.hpp"
#include "weft/state/detail/device_memory.hpp"

namespace weft::detail {
namespace {

/// Rows of elements, on one side of a copy.
struct Panel {
  std::byte* start;
  std::int64_t row_stride;
  std::int64_t column_stride;
};

// In tiles, so that a transposed array's cache lines are used more than once.
template <std::size_t Width>
void copy_elements(Panel to, Panel from, std::int64_t rows, std::int64_t columns) {
  constexpr std::int64_t tile = 16;
  for (std::int64_t top = 0; top < rows; top += tile) {
    const std::int64_t bottom = std::min(top + tile, rows);
    for (std::int64_t column = 0; column < columns; ++column) {
      for (std::int64_t row = top; row < bottom; ++row) {
        std::memcpy(to.start + row * to.row_stride + column * to.column_stride,
                    from.start + row * from.row_stride + column * from.column_stride, Width);
      }
    }
  }
}

void copy_panel(Panel to, Panel from, std::int64_t rows, std::int64_t columns, std::int64_t width,
                bool is_bulk) {
  if (to.column_stride == width && from.column_stride == width) {
    const auto bytes = static_cast<std::size_t>(columns * width);
    for (std::int64_t row = 0; row < rows; ++row) {
      std::byte* const target = to.start + row * to.row_stride;
      const std::byte* const source = from.start + row * from.row_stride;
      if (is_bulk) {
        streaming_copy(target, source, bytes);
      } else {
        std::memcpy(target, source, bytes);
      }
    }
    return;
  }
  constexpr std::array by_width{copy_elements<1>, copy_elements<2>, copy_elements<4>,
                                copy_elements<8>, copy_elements<16>};
  by_width.at(static_cast<std::size_t>(__builtin_ctzll(static_cast<std::uint64_t>(width))))(
      to, from, rows, columns);
}

}  // namespace

Strided Strided::within(const Region& whole, const Region& part) const {
  Strided inner = *this;
  inner.shape = part.shape;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    inner.origin += (part.offset[axis] - whole.offset[axis]) * strides[axis];
  }
  return inner;
}

Strided Strided::simplified() const {
  Strided simple{base, origin, width, {}, {}, is_on_device};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    const std::size_t axes = simple.shape.size();
    if (axes > 0 && simple.strides[axes - 1] == shape[axis] * strides[axis]) {
      simple.shape[axes - 1] *= shape[axis];
      simple.strides[axes - 1] = strides[axis];
    } else {
      simple.shape.push_back(shape[axis]);
      simple.strides.push_back(strides[axis]);
    }
  }
  if (simple.shape.size() == 0) {
    simple.shape.push_back(1);
    simple.strides.push_back(width);
  }
  return simple;
}

std::int64_t Strided::offset_of(std::int64_t position) const {
  std::int64_t offset = origin;
  for (std::size_t axis = shape.size(); axis-- > 0; position /= shape[axis]) {
    offset += position % shape[axis] * strides[axis];
  }
  return offset;
}

std::optional<std::int64_t> Strided::dense_offset_of(Run run) const {
  const Strided simple = simplified();
  const std::size_t last = simple.shape.size() - 1;
  const bool is_dense = simple.strides[last] == width &&
                        run.first % simple.shape[last] + run.count <= simple.shape[last];
  return is_dense ? std::optional(simple.offset_of(run.first)) : std::nullopt;
}

std::byte* Strided::place_of(Run run) const {
  const auto offset = is_on_device ? std::nullopt : dense_offset_of(run);
  return offset ? base + *offset : nullptr;
}

Strided row_major(std::byte* base, std::int64_t width, const Extents& shape) {
  Strided array{base, 0, width, shape, shape};
  for (std::size_t axis = shape.size(); axis-- > 0; width *= shape[axis])
    array.strides[axis] = width;
  return array;
}

Strided strided_of(const TensorData& data) {
  Strided array =
      row_major(static_cast<std::byte*>(data.pointer), size_of(data.type), Extents(data.shape));
  for (std::size_t axis = 0; axis < std::min(data.strides.size(), data.shape.size()); ++axis) {
    array.strides[axis] = data.strides[axis] * array.width;
  }
  array.is_on_device = data.is_on_device;
  return array;
}

StridedBytes strided_bytes(const Strided& array, Run run) {
  Strides strides;
  for (std::size_t axis = 0; axis < array.shape.size(); ++axis)
    strides.append(array.shape[axis], array.strides[axis]);
  return {array.base + array.origin, strides, array.width, run.first * array.width,
          run.count * array.width};
}

void StridedCopier::gather(const Strided& array, Run run, std::byte* dense) {
  move(array, run, dense, true);
}

void StridedCopier::scatter(const std::byte* dense, const Strided& array, Run run) {
  move(array, run, const_cast<std::byte*>(dense), false);
}

void StridedCopier::move(const Strided& array, Run run, std::byte* dense, bool gathers) {
  if (run.count == 0) return;
  const Strided simple = array.simplified();
  if (simple.is_on_device) return move_on_device(simple, run, dense, gathers, on_device_);
  const std::size_t last = simple.shape.size() - 1;
  const std::int64_t length = simple.shape[last];
  while (run.count > 0) {
    const std::int64_t columns = std::min(length - run.first % length, run.count);
    std::int64_t rows = 1;
    if (last > 0 && columns == length) {
      rows = std::min(run.count / length,
                      simple.shape[last - 1] - run.first / length % simple.shape[last - 1]);
    }
    const Panel spread{simple.base + simple.offset_of(run.first),
                       last > 0 ? simple.strides[last - 1] : 0, simple.strides[last]};
    const Panel packed{dense, columns * simple.width, simple.width};
    copy_panel(gathers ? packed : spread, gathers ? spread : packed, rows, columns, simple.width,
               is_bulk_);
    dense += rows * columns * simple.width;
    run = {run.first + rows * columns, run.count - rows * columns};
  }
  if (is_bulk_) finish_streaming();
}

}  // namespace weft::detail
