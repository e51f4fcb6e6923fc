#pragma once

#include <vector>

#include "weft/core/random.hpp"
#include "weft/data/detail/text/growing_list.hpp"
#include "weft/data/detail/walks/graph.hpp"
#include "weft/data/walks.hpp"

namespace weft::detail {

/// Makes walks by their numbers. They come in rounds, each of which starts once from every node, in
/// a random order. Packed folders depend on every draw, so none may change. Local.
class Walker {
 public:
  Walker(const GraphView& graph, const WalkOptions& options);

  /// How many walks `append` takes at once. They step in turn, so their waits for memory overlap.
  [[nodiscard]] std::int64_t batch() const { return static_cast<std::int64_t>(batch_); }

  /// Appends the nodes of `count` walks from number `first` on. The number of nodes ends each.
  void append(std::size_t first, std::size_t count, IdList& ids);

 private:
  class Draws;
  class Arcs;

  template <class Step>
  void take_steps(std::size_t from, std::size_t to, std::vector<Draws>& draws, Step step);
  std::uint32_t biased_step(std::uint32_t previous, const Arcs& arcs, Draws& draws);
  std::size_t exact_choice(std::size_t back, const Arcs& before, const Arcs& arcs, Draws& draws);

  GraphView graph_;
  Random random_;
  std::size_t length_;
  std::size_t batch_;
  double back_bias_;
  double far_bias_;
  std::vector<std::uint32_t> paths_;  // of the batch, each with room for its end
  std::vector<std::size_t> not_far_;
};

}  // namespace weft::detail
