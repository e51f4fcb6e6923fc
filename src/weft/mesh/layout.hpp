#pragma once

#include <cstddef>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace weft {

/// As the size of an axis: whatever makes the mesh fill the job.
inline constexpr int rest = -1;

struct Axis {
  std::string name;
  int size = rest;

  bool operator==(const Axis&) const = default;
};

/// Reads a shape such as "dp=2,ep=4". One size may be "rest", and a bare name means the same.
std::vector<Axis> parse_axes(std::string_view text);

/// An array of ranks with any number of axes, written as nested lists: `{{0, 2}, {1, 3}}`.
class RankArray {
 public:
  RankArray(int rank) : ranks_{rank} {}  // NOLINT(google-explicit-constructor): a list's leaves
  RankArray(std::initializer_list<RankArray> rows)
      : RankArray(std::span(rows.begin(), rows.size())) {}
  explicit RankArray(std::span<const RankArray> rows);

 private:
  friend class Layout;
  std::vector<int> shape_;
  std::vector<int> ranks_;
};

/// The geometry of a mesh: which rank stands where. It never communicates, and needs no Runtime.
///
/// A mesh has up to 16 axes and 2^24 ranks. Axis names are distinct, of letters, digits and
/// underscores. Where a call takes several, they come in the mesh's order.
class Layout {
 public:
  /// Ranks 0 to `count` - 1 in row-major order, so consecutive ranks are neighbours on the last
  /// axis.
  Layout(std::vector<Axis> axes, int count);

  /// These ranks in row-major order. They are distinct, and need not be all of the job's.
  static Layout of_ranks(std::vector<Axis> axes, std::vector<int> ranks);

  /// Each rank stands at its index in `logical`. `physical` may list the same ranks in the order of
  /// the hardware, for `in_physical_order`.
  static Layout of_array(const std::vector<std::string>& axes, const RankArray& logical,
                         std::vector<int> physical = {});

  /// Rank r is on node `nodes[r]`. Each group of the last axis lies within one node, and the ranks
  /// of a node come together, so that the axes before it cross nodes as little as they can.
  static Layout by_node(std::vector<Axis> axes, std::span<const int> nodes);

  [[nodiscard]] int size() const { return static_cast<int>(ranks_.size()); }

  /// With `rest` replaced by its value.
  [[nodiscard]] const std::vector<Axis>& axes() const { return axes_; }

  /// In row-major order.
  [[nodiscard]] const std::vector<int>& ranks() const { return ranks_; }

  /// The place of a named axis in `axes()`.
  [[nodiscard]] std::size_t index_of(std::string_view axis) const;

  [[nodiscard]] bool contains(int rank) const;

  /// The place of a rank in `ranks()`.
  [[nodiscard]] int position(int rank) const;

  [[nodiscard]] int coordinate(int rank, std::string_view axis) const;
  [[nodiscard]] std::vector<int> coordinates(int rank) const;
  [[nodiscard]] int rank_at(const std::vector<int>& coordinates) const;

  /// The ranks that differ from `rank` only on `axis`, in the order of that coordinate.
  [[nodiscard]] std::vector<int> group(int rank, std::string_view axis) const;

  /// Every group of that axis.
  [[nodiscard]] std::vector<std::vector<int>> groups(std::string_view axis) const;

  /// The mesh of the ranks that differ from `rank` only on these axes.
  [[nodiscard]] Layout slice(int rank, const std::vector<std::string>& axes) const;

  /// With these axes merged into one, where the first of them was. By default "dp" and "cp" give
  /// "dp_cp".
  [[nodiscard]] Layout flatten(const std::vector<std::string>& axes, std::string name = "") const;

  /// With `axis` cut into `parts`, of which one may have the size `rest`.
  [[nodiscard]] Layout unflatten(std::string_view axis, std::vector<Axis> parts) const;

  /// One axis of all the ranks, in the order that they were given.
  [[nodiscard]] Layout in_physical_order(std::string name) const;

  /// The axes, in the form that `parse_axes` reads.
  [[nodiscard]] std::string to_string() const;

  bool operator==(const Layout& other) const {
    return axes_ == other.axes_ && ranks_ == other.ranks_;
  }

 private:
  Layout() = default;

  [[nodiscard]] int stride(std::size_t index) const;
  [[nodiscard]] std::vector<std::size_t> indices_of(const std::vector<std::string>& axes) const;

  /// The ranks met from position `first` on, along these axes in row-major order.
  [[nodiscard]] std::vector<int> walk(int first, std::span<const std::size_t> indices) const;

  std::vector<Axis> axes_;
  std::vector<int> ranks_;
  std::vector<int> physical_;                   // empty if it is `ranks_`
  std::vector<std::pair<int, int>> positions_;  // by rank
};

}  // namespace weft
