#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "weft/mesh/mesh.hpp"

namespace weft {

/// The speed of one axis. `profile` measures in microseconds.
struct Link {
  double alpha = 1;  ///< The time of a collective on almost nothing.
  double beta = 1;   ///< The time for each byte that a rank moves.
};

/// The time of a collective along an axis, by ColossalAI's alpha-beta model. `bytes` is the size of
/// the whole array. The sums include its small constants, which only break ties.
class CostModel {
 public:
  /// One Link for each axis; by default, ones.
  explicit CostModel(Layout layout, std::vector<Link> links = {});

  [[nodiscard]] const Layout& layout() const { return layout_; }
  [[nodiscard]] const Link& link(std::string_view axis) const {
    return links_[layout_.index_of(axis)];
  }

  [[nodiscard]] double all_gather(std::string_view axis, double bytes) const;
  [[nodiscard]] double all_reduce(std::string_view axis, double bytes) const;
  [[nodiscard]] double reduce_scatter(std::string_view axis, double bytes) const;
  [[nodiscard]] double all_to_all(std::string_view axis, double bytes) const;

  /// As `Layout::flatten`. The merged axis has the largest alpha and the largest beta of its parts.
  [[nodiscard]] CostModel flatten(const std::vector<std::string>& axes,
                                  std::string name = "") const;

 private:
  [[nodiscard]] double cost(std::string_view axis, double bytes) const;

  Layout layout_;
  std::vector<Link> links_;
};

struct ProfileOptions {
  std::int64_t bytes = std::int64_t{1} << 24U;  ///< The size that beta is measured at.
  int warm_ups = 5;
  int repeats = 25;
};

/// Times all-reduces of Views along each axis, on all its groups at once. Collective over the
/// members, which all get the same model. An axis of one rank costs nothing.
CostModel profile(const Mesh& mesh, const ProfileOptions& options = {});

}  // namespace weft
