#pragma once

#include <algorithm>
#include <list>

#include "support/boxes.hpp"
#include "support/views.hpp"
#include "weft/state/state.hpp"

namespace weft::test {

/// Random tensors in a random sharding. Byte b of a tensor is a function of b alone, so a plain
/// array is the model.
class RandomState {
 public:
  RandomState(std::uint64_t tensor_seed, std::uint64_t sharding_seed, const Communicator& ranks,
              bool has_values)
      : has_values_(has_values),
        own_(sharding_seed * 7 + static_cast<std::uint64_t>(ranks.rank())) {
    Dice tensors(tensor_seed);
    Dice sharding(sharding_seed);
    for (const char* key : {"a", "b \"quoted\"/\u00e9", "c", "d.0", "d.1"}) {
      const auto type = static_cast<ElementType>(tensors.below(19));
      const Shape shape = random_shape(tensors);
      // Replica 2 has another sharding altogether.
      const std::array covers{random_cover(sharding, shape), random_cover(sharding, shape)};
      for (int replica = 0; replica < 3; ++replica) {
        for (const Box& box : covers.at(replica == 2 ? 1 : 0)) {
          for (const auto& range : random_ranges(sharding, box)) {
            if (sharding.below(ranks.size()) == ranks.rank())
              add(key, type, shape, box, range, replica);
          }
        }
      }
    }
  }

  [[nodiscard]] bool has_its_values() const {
    return std::all_of(arrays_.begin(), arrays_.end(), [](const Array& array) {
      return (array.is_on_device ? to_host(array.on_device) : array.on_host) == array.expected;
    });
  }

  State state;

 private:
  using Bytes = std::vector<std::uint8_t>;

  static constexpr std::uint8_t filler = 0xEE;

  struct Array {
    Bytes expected;
    Bytes on_host;
    Vector<std::uint8_t> on_device;
    bool is_on_device = false;
  };

  static std::vector<std::optional<FlatRange>> random_ranges(Dice& dice, const Box& box) {
    if (dice.below(2) == 0) return {std::nullopt};
    const std::int64_t count =
        std::ssize(positions_of({Shape(box.shape.size()), box.shape}, box.shape));
    const std::int64_t second = dice.below(count + 1);
    const std::int64_t first = dice.below(second + 1);
    return {FlatRange{0, first}, FlatRange{first, second}, FlatRange{second, count}};
  }

  /// Row-major or column-major, with or without gaps. Returns the elements that they span.
  std::int64_t choose_strides(TensorData& data) {
    const bool is_reversed = own_.below(3) == 0;
    const bool has_gaps = own_.below(3) == 0;
    std::int64_t span = has_gaps ? 1 + own_.below(2) : 1;
    data.strides = data.shape;
    for (std::size_t step = 0; step < data.shape.size(); ++step) {
      const std::size_t axis = is_reversed ? step : data.shape.size() - 1 - step;
      data.strides[axis] = span;
      span *= data.shape[axis] + (has_gaps ? 1 : 0);
    }
    return span;
  }

  void add(const char* key, ElementType type, const Shape& shape, const Box& box,
           std::optional<FlatRange> range, int replica) {
    std::vector<std::int64_t> positions = positions_of(box, shape);
    if (range) positions = {positions.begin() + range->begin, positions.begin() + range->end};
    ShardedTensor tensor{{}, box.shape, shape, box.offset, {}, range, {.replica_id = replica}};
    while (!tensor.local_shape.empty() && tensor.local_shape.front() == 1 && own_.below(2) == 0) {
      tensor.local_shape.erase(tensor.local_shape.begin());
      ++tensor.options.prepended_axes;
    }
    TensorData& data = tensor.data =
        TensorData(type, range ? Shape{std::ssize(positions)} : tensor.local_shape);
    const std::int64_t width = size_of(type);
    Array& array = arrays_.emplace_back();
    array.expected.assign(static_cast<std::size_t>(choose_strides(data) * width), filler);
    for (std::int64_t index = 0; index < std::ssize(positions); ++index) {
      std::int64_t place = 0;
      std::int64_t rest_of_index = index;
      for (std::size_t axis = data.shape.size(); axis-- > 0; rest_of_index /= data.shape[axis]) {
        place += rest_of_index % data.shape[axis] * data.strides[axis];
      }
      for (std::int64_t byte = 0; byte < width; ++byte) {
        const auto global =
            static_cast<std::uint64_t>(positions[static_cast<std::size_t>(index)] * width + byte);
        array.expected[static_cast<std::size_t>(place * width + byte)] =
            static_cast<std::uint8_t>(Random(0).bits(global));
      }
    }
    array.on_host = has_values_ ? array.expected : Bytes(array.expected.size(), filler);
    data.is_on_device = array.is_on_device =
        own_.below(3) == 0;  // without a GPU, its kernels still run
    if (array.is_on_device) array.on_device = to_space(array.on_host);
    data.pointer = array.is_on_device ? array.on_device.data() : array.on_host.data();
    state.add(key, tensor);
  }

  bool has_values_;
  Dice own_;
  std::list<Array> arrays_;
};

}  // namespace weft::test
