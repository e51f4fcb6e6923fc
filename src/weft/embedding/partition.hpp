#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "weft/embedding/ids.hpp"

namespace weft {

/// Ids grouped by ascending owner, each group in the order that they were given.
struct Permutation {
  Vector<std::int32_t> order;        ///< Positions in the list.
  std::vector<std::int64_t> counts;  ///< For each part.
};

/// Which part owns each of up to 2^40 rows, and where among its own. Parts may be empty. A kernel
/// may capture it and make the calls that are marked for that, which check nothing.
class Partition {
 public:
  /// Row i is row i / parts of part i % parts.
  static Partition by_remainder(std::int64_t rows, int parts);

  /// Part p has the rows from `bounds[p]` up to `bounds[p + 1]`. They start at 0, and never fall.
  static Partition by_range(const std::vector<std::int64_t>& bounds);

  [[nodiscard]] KOKKOS_FUNCTION std::int64_t rows() const { return rows_; }
  [[nodiscard]] KOKKOS_FUNCTION int parts() const { return parts_; }

  [[nodiscard]] KOKKOS_FUNCTION int owner(std::int64_t id) const {
    if (bounds() == nullptr) return static_cast<int>(id - quotient(id) * parts_);
    int low = 0;
    for (int count = parts_; count > 1; count -= count / 2)
      low += bounds()[low + count / 2] <= id ? count / 2 : 0;
    return low;
  }

  [[nodiscard]] KOKKOS_FUNCTION std::int64_t to_local(std::int64_t id) const {
    return bounds() == nullptr ? quotient(id) : id - bounds()[owner(id)];
  }

  [[nodiscard]] KOKKOS_FUNCTION std::int64_t to_global(std::int64_t local, int part) const {
    return bounds() == nullptr ? local * parts_ + part : local + bounds()[part];
  }

  /// How many of the rows before `id` the part owns.
  [[nodiscard]] KOKKOS_FUNCTION std::int64_t owned_before(std::int64_t id, int part) const {
    if (bounds() == nullptr) return quotient(id + parts_ - 1 - part);
    const std::int64_t end = id < bounds()[part + 1] ? id : bounds()[part + 1];
    return end > bounds()[part] ? end - bounds()[part] : 0;
  }

  [[nodiscard]] KOKKOS_FUNCTION std::int64_t local_size(int part) const {
    return owned_before(rows_, part);
  }

  /// For under 2^31 ids. One that is not a row is an Error. Local; waits for `space`.
  [[nodiscard]] Permutation permutation(const Space& space, const Ids& ids) const;

  /// Such as "10 rows by remainder over 3".
  [[nodiscard]] std::string to_string() const;

 private:
  Partition(std::int64_t rows, std::int64_t parts);

  [[nodiscard]] KOKKOS_FUNCTION std::int64_t quotient(std::int64_t id) const {
    return shift_ >= 0 ? id >> shift_ : id / parts_;
  }

  [[nodiscard]] KOKKOS_FUNCTION const std::int64_t* bounds() const {
#ifdef __CUDA_ARCH__
    return bounds_.data();
#else
    return host_bounds_.data();
#endif
  }

  std::int64_t rows_;
  int parts_;
  int shift_ = -1;  // if the parts are a power of two
  Vector<std::int64_t> bounds_;
  Kokkos::View<std::int64_t*, Kokkos::HostSpace> host_bounds_;
};

}  // namespace weft
