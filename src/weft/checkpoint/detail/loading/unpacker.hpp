#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "weft/checkpoint/detail/formats/index.hpp"
#include "weft/checkpoint/detail/reading/block_reader.hpp"
#include "weft/core/detail/memory/convert.hpp"
#include "weft/reshard/detail/flat_state.hpp"

namespace weft::detail {

/// Where the elements of a stored box go.
struct Destination {
  std::string_view key;
  ElementType type;
  Strided memory;
};

/// `part` is of the stored tensor, and within the item's box.
Destination destination_in(const Item& item, const Region& part);

/// The elements of `part`, where `buffer` holds the stored piece from its element `first` on.
Strided source_in(std::byte* buffer, const ReadTask& task, std::int64_t first, const Region& part);

using LossesByKey = std::map<std::string, CastLosses, std::less<>>;

/// Puts stored elements in their places: across strides, onto the device, and into another type.
class Unpacker {
 public:
  /// With `is_bulk`, what it writes goes past the caches.
  explicit Unpacker(bool is_bulk) : is_bulk_(is_bulk), writer_(is_bulk) {}

  /// The memory that a run may be read or received into as it is; or null.
  [[nodiscard]] static std::byte* place_for(const Destination& destination, ElementType stored,
                                            Run run) {
    return stored == destination.type ? destination.memory.place_of(run) : nullptr;
  }

  void unpack(const Destination& destination, ElementType stored, Run run, const std::byte* dense);
  void unpack(const Destination& destination, ElementType stored, Run run, const Strided& source);
  void zero(const Strided& memory);

  /// Reads those of the task's blocks that hold elements of any of the boxes, and fills theirs.
  void read(BlockReader& reader, const ReadTask& task,
            std::span<const std::pair<Region, Destination>> wanted);

  /// The same for one box, in whichever blocks it lies.
  void read_box(BlockReader& reader, ReadTask task, const Region& box,
                const Destination& destination);

  LossesByKey losses;

 private:
  bool is_bulk_;
  StridedCopier writer_;
  StridedCopier packer_;
  std::vector<std::byte> block_;
  std::vector<std::byte> packed_;
  std::vector<std::byte> converted_;
};

}  // namespace weft::detail
