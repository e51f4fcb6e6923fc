#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace weft {

/// As the size of an axis: whatever makes the mesh fill the job.
inline constexpr int rest = -1;

struct Axis {
  std::string name;
  int size = rest;
};

/// Reads a shape such as "dp=2,ep=4". One size may be "rest", and a bare name means the same.
std::vector<Axis> parse_axes(std::string_view text);

/// The geometry of a mesh, with no communication. Ranks fill the axes in row-major order, so
/// consecutive ranks are neighbours on the last axis.
class Layout {
 public:
  /// The sizes must multiply to `ranks`. Names are distinct, of letters, digits and underscores.
  Layout(std::vector<Axis> axes, int ranks);

  [[nodiscard]] int size() const { return size_; }

  /// With `rest` replaced by its value.
  [[nodiscard]] const std::vector<Axis>& axes() const { return axes_; }

  /// The position of a named axis in `axes()`.
  [[nodiscard]] std::size_t index_of(std::string_view axis) const;

  [[nodiscard]] int coordinate(int rank, std::string_view axis) const;

  /// The ranks that differ from `rank` only on `axis`, in the order of that coordinate.
  [[nodiscard]] std::vector<int> group(int rank, std::string_view axis) const;

  /// In the form that `parse_axes` reads.
  [[nodiscard]] std::string to_string() const;

 private:
  [[nodiscard]] int stride(std::size_t index) const;

  std::vector<Axis> axes_;
  int size_;
};

}  // namespace weft
