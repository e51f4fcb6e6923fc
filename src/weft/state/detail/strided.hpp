#pragma once

#include <cstddef>
#include <memory>

#include "weft/core/detail/memory/strides.hpp"
#include "weft/state/detail/boxes.hpp"
#include "weft/state/tensor_data.hpp"

namespace weft::detail {

/// Consecutive elements in the row-major order of some array.
struct Run {
  std::int64_t first = 0;
  std::int64_t count = 0;
};

/// The elements of `part` that lie in a run of `whole`.
inline Run run_within(const Region& part, const Region& whole, Run run) {
  const std::int64_t first = count_before(part, whole, run.first);
  return {first, count_before(part, whole, run.first + run.count) - first};
}

/// An array in memory. Its first element is `origin` bytes from `base`, and need not exist, so this
/// can describe an array of which a buffer holds only a run.
struct Strided {
  std::byte* base = nullptr;
  std::int64_t origin = 0;
  std::int64_t width = 1;
  Extents shape = {};
  Extents strides = {};  ///< In bytes.
  bool is_on_device = false;

  /// Of an array that holds `whole`, the elements of `part`.
  [[nodiscard]] Strided within(const Region& whole, const Region& part) const;

  /// The same elements with as few axes as possible, and at least one.
  [[nodiscard]] Strided simplified() const;

  [[nodiscard]] std::int64_t offset_of(std::int64_t position) const;

  /// The offset of a run that lies without gaps.
  [[nodiscard]] std::optional<std::int64_t> dense_offset_of(Run run) const;

  /// The start of a run that lies without gaps in host memory; else null.
  [[nodiscard]] std::byte* place_of(Run run) const;
};

Strided row_major(std::byte* base, std::int64_t width, const Extents& shape);
Strided strided_of(const TensorData& data);

/// In the form that kernels take.
StridedBytes strided_bytes(const Strided& array, Run run);

class DeviceBuffer;

/// Copies that add up to more bytes than this are in bulk.
inline constexpr std::int64_t beyond_caches = 32 << 20;

/// Copies runs of arrays, on the host or the device, to and from dense host memory. Done on return.
class StridedCopier {
 public:
  /// With `is_bulk`, what it writes on the host goes past the caches.
  explicit StridedCopier(bool is_bulk = false) : is_bulk_(is_bulk) {}

  void gather(const Strided& array, Run run, std::byte* dense);
  void scatter(const std::byte* dense, const Strided& array, Run run);

 private:
  void move(const Strided& array, Run run, std::byte* dense, bool gathers);

  bool is_bulk_;
  std::shared_ptr<DeviceBuffer> on_device_;
};

}  // namespace weft::detail
