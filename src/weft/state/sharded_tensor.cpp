#include "weft/state/sharded_tensor.hpp"

#include <algorithm>
#include <utility>

#include "weft/core/detail/arithmetic.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/state/detail/boxes.hpp"

namespace weft {
namespace {

using detail::bad_input;
using detail::to_string;
using detail::volume;

void require_sound(const Shape& shape) {
  if (const auto fault = detail::fault_in_shape(shape))
    bad_input("{}; use a smaller tensor", *fault);
}

Shape with_prepended(Shape shape, int axes) {
  if (axes < 0 || std::cmp_greater(axes, detail::max_axes)) {
    bad_input("there are {} prepended axes; use 0 to {}", axes, detail::max_axes);
  }
  shape.insert(shape.begin(), static_cast<std::size_t>(axes), 1);
  return shape;
}

ShardedTensor one_of_equal_blocks(TensorData data, Shape local_shape,
                                  const std::vector<RankOffset>& offsets,
                                  std::optional<FlatRange> range, ShardOptions options) {
  Shape global_shape = with_prepended(local_shape, options.prepended_axes);
  require_sound(global_shape);
  Shape offset(global_shape.size());
  Shape fragmentations(global_shape.size());
  for (const auto& [axis, index, count] : offsets) {
    const auto at = static_cast<std::size_t>(axis);
    if (at >= global_shape.size() || index < 0 || index >= count) {
      bad_input("block {} of {} on axis {} is not one of a tensor with {} axes; count both from 0",
                index, count, axis, global_shape.size());
    }
    if (std::exchange(fragmentations[at], count) != 0) {
      bad_input("axis {} has two rank offsets; give it one", axis);
    }
    require_sound({count, global_shape[at]});
    offset[at] = index * global_shape[at];
    global_shape[at] *= count;
  }
  std::ranges::replace(fragmentations, 0, 1);
  ShardedTensor tensor{std::move(data),   std::move(local_shape),    std::move(global_shape),
                       std::move(offset), std::move(fragmentations), range,
                       std::move(options)};
  tensor.validate();
  return tensor;
}

void validate_data(const ShardedTensor& tensor) {
  const TensorData& data = tensor.data;
  if (!data.strides.empty() && data.strides.size() != data.shape.size()) {
    bad_input("the data has the shape {} and the strides {}; give a stride for each axis",
              to_string(data.shape), to_string(data.strides));
  }
  if (!tensor.flat_range) {
    if (data.shape == tensor.local_shape) return;
    bad_input("the data has the shape {}, but the block {}; make them the same",
              to_string(data.shape), to_string(tensor.local_shape));
  }
  const auto [begin, end] = *tensor.flat_range;
  if (begin < 0 || end < begin || (end > begin && end > volume(tensor.local_shape))) {
    bad_input("the flat range from {} to {} is not within the block {}; choose a part of it", begin,
              end, to_string(tensor.local_shape));
  }
  if (data.shape != Shape{end - begin}) {
    bad_input("the data has the shape {}; for the flat range from {} to {}, give it [{}]",
              to_string(data.shape), begin, end, end - begin);
  }
}

}  // namespace

bool is_main_replica(const ReplicaId& id) {
  return std::ranges::all_of(id.parts, [](int part) { return part == 0; });
}

ShardedTensor ShardedTensor::from_rank_offsets(TensorData data,
                                               const std::vector<RankOffset>& offsets,
                                               ShardOptions options) {
  Shape local_shape = data.shape;
  return one_of_equal_blocks(std::move(data), std::move(local_shape), offsets, {},
                             std::move(options));
}

ShardedTensor ShardedTensor::from_rank_offsets_flat(TensorData data, Shape local_shape,
                                                    const std::vector<RankOffset>& offsets,
                                                    FlatRange range, ShardOptions options) {
  return one_of_equal_blocks(std::move(data), std::move(local_shape), offsets, range,
                             std::move(options));
}

ShardedTensor ShardedTensor::at_offset(TensorData data, Shape global_shape, Shape global_offset,
                                       ShardOptions options) {
  Shape local_shape = data.shape;
  ShardedTensor tensor{std::move(data),
                       std::move(local_shape),
                       std::move(global_shape),
                       std::move(global_offset),
                       {},
                       {},
                       std::move(options)};
  tensor.validate();
  return tensor;
}

ShardedTensor ShardedTensor::on_mesh(TensorData data, Shape global_shape, const Mesh& mesh,
                                     const std::vector<Split>& splits) {
  Box box = box_on_mesh(global_shape, mesh, splits);
  if (data.shape != box.shape) {
    bad_input(
        "the data has the shape {}, but this rank's block of {} is {}; size it by box_on_mesh",
        to_string(data.shape), to_string(global_shape), to_string(box.shape));
  }
  ShardOptions options;
  for (const Axis& axis : mesh.layout().axes()) {
    if (std::ranges::count(splits, axis.name, &Split::mesh_axis) == 0)
      options.replica_id.parts.push_back(mesh[axis.name].rank());
  }
  return at_offset(std::move(data), std::move(global_shape), std::move(box.offset),
                   std::move(options));
}

void ShardedTensor::validate() const {
  require_sound(global_shape);
  require_sound(local_shape);
  const Shape block = with_prepended(local_shape, options.prepended_axes);
  if (const auto fault = detail::fault_in_box(global_offset, block, global_shape)) {
    bad_input("{}; check its offset, and the number of axes", *fault);
  }
  validate_data(*this);
  if (axis_fragmentations.empty()) return;
  for (std::size_t axis = 0; axis < block.size(); ++axis) {
    if (block[axis] == 0 || global_offset[axis] % block[axis] == 0) continue;
    bad_input("the offset {} is not a multiple of the block {}; for uneven blocks, use at_offset",
              to_string(global_offset), to_string(block));
  }
}

std::vector<ShardedTensor> ShardedTensor::narrow(int axis, std::int64_t start,
                                                 std::int64_t length) const {
  validate();
  ShardedTensor part = *this;
  part.local_shape = TensorData(data.type, local_shape).slice(axis, start, length).shape;
  const std::int64_t extent = local_shape[static_cast<std::size_t>(axis)];
  const auto global_axis =
      static_cast<std::size_t>(axis) + static_cast<std::size_t>(options.prepended_axes);
  for (Shape* const numbers : {&part.global_shape, &part.global_offset}) {
    std::int64_t& number = (*numbers)[global_axis];
    if (extent == 0 ? number != 0 : number % extent != 0) {
      bad_input(
          "narrow needs equal blocks, and {} is not a multiple of {}; cut the data with slice",
          number, extent);
    }
    if (extent != 0) number = number / extent * length;
  }
  if (!flat_range) {
    part.data = data.slice(axis, start, length);
    return {part};
  }
  if (axis != 0) bad_input("a flat range cannot be narrowed on axis {}; use axis 0", axis);
  const std::int64_t row = volume(std::span(local_shape).subspan(1));
  const std::int64_t begin = flat_range->begin - start * row;
  const std::int64_t end = flat_range->end - start * row;
  if (end <= 0 || begin >= length * row) return {};
  part.flat_range = {std::max<std::int64_t>(begin, 0), std::min(end, length * row)};
  part.data =
      data.slice(0, part.flat_range->begin - begin, part.flat_range->end - part.flat_range->begin);
  return {part};
}

Box box_on_mesh(const Shape& global_shape, const Mesh& mesh, const std::vector<Split>& splits) {
  require_sound(global_shape);
  Box box{Shape(global_shape.size()), global_shape};
  for (const auto& [name, tensor_axis] : splits) {
    const auto axis = static_cast<std::size_t>(tensor_axis);
    if (axis >= global_shape.size() || std::ranges::count(splits, name, &Split::mesh_axis) > 1) {
      bad_input(
          "'{}' cannot split axis {} of {}; use each mesh axis once, on an axis of the tensor",
          name, tensor_axis, to_string(global_shape));
    }
    const std::int64_t part = detail::divide_up(box.shape[axis], mesh[name].size());
    const std::int64_t skipped = std::min(part * mesh[name].rank(), box.shape[axis]);
    box.offset[axis] += skipped;
    box.shape[axis] = std::min(part, box.shape[axis] - skipped);
  }
  return box;
}

}  // namespace weft
