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
  [[nodiscard]] std::int64_t batch() const { return batch_; }

  /// Appends the nodes of `count` walks from number `first` on. The number of nodes ends each.
  void append(std::int64_t first, std::int64_t count, IdList& ids);

 private:
  class Draws;
  class Arcs;

  template <class Step>
  void take_steps(std::int64_t from, std::int64_t to, std::vector<Draws>& draws, Step step);
  std::int32_t biased_step(std::int32_t previous, const Arcs& arcs, Draws& draws);
  std::int64_t exact_choice(std::int64_t back, const Arcs& before, const Arcs& arcs, Draws& draws);

  GraphView graph_;
  Random random_;
  std::int64_t length_;
  std::int64_t batch_;
  double back_bias_;
  double far_bias_;
  std::vector<std::int32_t> paths_;  // of the batch, each with room for its end
  std::vector<std::int64_t> not_far_;
};

}  // namespace weft::detail
