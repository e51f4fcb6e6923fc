#include "weft/data/detail/walks/walker.hpp"

#include <algorithm>
#include <array>

#include "weft/data/detail/order/permutation.hpp"

// A biased step sorts the arcs of its node into three kinds: the one *back* to the previous node,
// those to the nodes *near* it, which it has an arc to, and the *far* ones. Their weights are
// multiplied by 1/p, 1 and 1/q.
namespace weft::detail {
namespace {

constexpr std::uint64_t start_stream = 0;
constexpr std::uint64_t step_stream = 1;
constexpr std::size_t no_arc = SIZE_MAX;

/// The place of the first of `count` ascending values that is at least `limit`, or else of the
/// last. It has no branch on the values, which would be mispredicted half of the time.
template <class T>
std::size_t first_from(const T* values, std::size_t count, T limit) {
  std::size_t low = 0;
  for (; count > 1; count -= count / 2) low += values[low + count / 2 - 1] < limit ? count / 2 : 0;
  return low;
}

}  // namespace

/// The random numbers of one walk.
class Walker::Draws {
 public:
  explicit Draws(Random random) : random_(random) {}

  std::uint64_t below(std::uint64_t count) {
    __extension__ using Product = unsigned __int128;
    return static_cast<std::uint64_t>(Product{next()} * count >> 64U);
  }

  /// In [0, 1).
  double unit() { return static_cast<double>(next() >> 11U) * 0x1p-53; }

 private:
  std::uint64_t next() { return random_.bits(position_++); }

  Random random_;
  std::uint64_t position_ = 0;
};

/// Those that leave one node, with their weights laid end to end. Only `count` allows for none.
class Walker::Arcs {
 public:
  Arcs(const GraphView& graph, std::uint32_t node)
      : targets_(graph.targets.data() + graph.offsets[node]),
        sums_(graph.weight_sums.empty() ? nullptr : graph.weight_sums.data() + graph.offsets[node]),
        count_(graph.offsets[node + 1] - graph.offsets[node]) {}

  [[nodiscard]] std::size_t count() const { return count_; }
  [[nodiscard]] std::uint32_t target(std::size_t arc) const { return targets_[arc]; }

  [[nodiscard]] std::uint64_t start(std::size_t arc) const {
    return sums_ == nullptr || arc == 0 ? arc : sums_[arc - 1];
  }
  [[nodiscard]] std::uint64_t total() const { return start(count_); }
  [[nodiscard]] std::uint64_t weight(std::size_t arc) const {
    return arc == no_arc ? 0 : start(arc + 1) - start(arc);
  }

  /// The arc whose weight covers a point below `total`.
  [[nodiscard]] std::size_t at(std::uint64_t point) const {
    return sums_ == nullptr ? point : first_from(sums_, count_, point + 1);
  }

  [[nodiscard]] std::uint32_t draw(Draws& draws) const { return target(at(draws.below(total()))); }

  [[nodiscard]] std::size_t to(std::uint32_t node) const {
    const std::size_t arc = first_from(targets_, count_, node);
    return targets_[arc] == node ? arc : no_arc;
  }

 private:
  const std::uint32_t* targets_;
  const std::uint64_t* sums_;
  std::size_t count_;
};

Walker::Walker(const GraphView& graph, const WalkOptions& options)
    : graph_(graph),
      random_(options.seed),
      length_(static_cast<std::size_t>(options.length)),
      batch_(std::clamp<std::size_t>((1 << 16) / length_, 1, most_shuffled)),
      back_bias_(1 / options.p),
      far_bias_(1 / options.q),
      paths_(batch_ * (length_ + 1)) {}

template <class Step>
void Walker::take_steps(std::size_t from, std::size_t to, std::vector<Draws>& draws, Step step) {
  const auto end = static_cast<std::uint32_t>(graph_.nodes());
  for (std::size_t at = from; at < to; ++at) {
    for (std::size_t walk = 0; walk < draws.size(); ++walk) {
      std::uint32_t* const next = &paths_[walk * (length_ + 1) + at];
      if (next[-1] == end) continue;
      const Arcs arcs(graph_, next[-1]);
      if (arcs.count() > 0) *next = step(next, arcs, draws[walk]);
    }
  }
}

void Walker::append(std::size_t first, std::size_t count, IdList& ids) {
  const std::size_t nodes = graph_.nodes();
  std::array<Shuffled, most_shuffled> starts;
  std::vector<Draws> draws;
  draws.reserve(count);
  for (std::size_t walk = first; walk < first + count; ++walk) {
    starts[walk - first] = {random_.stream(start_stream).stream(walk / nodes),
                            static_cast<std::int64_t>(walk % nodes),
                            static_cast<std::int64_t>(nodes)};
    draws.emplace_back(random_.stream(step_stream).stream(walk));
  }
  permute(std::span(starts).first(count));
  std::ranges::fill(paths_, static_cast<std::uint32_t>(nodes));
  for (std::size_t walk = 0; walk < count; ++walk)
    paths_[walk * (length_ + 1)] = static_cast<std::uint32_t>(starts[walk].index);

  const std::size_t unbiased = back_bias_ == 1 && far_bias_ == 1 ? length_ : 2;
  take_steps(1, unbiased, draws,
             [](const std::uint32_t*, const Arcs& arcs, Draws& own) { return arcs.draw(own); });
  take_steps(unbiased, length_, draws,
             [&](const std::uint32_t* next, const Arcs& arcs, Draws& own) {
               return biased_step(next[-2], arcs, own);
             });

  for (std::size_t walk = 0; walk < count; ++walk) {
    const std::uint32_t* const path = &paths_[walk * (length_ + 1)];
    ids.append(std::span(path, std::find(path, path + length_, nodes) + 1));
  }
}

// Rejection sampling: an arc is drawn by its weight, and kept if a height below the `ceiling` is
// also below its bias. What the way back has above the ceiling is drawn apart, so a small p costs
// nothing. Once the tries have cost as much as an exact choice would, that is made, with the same
// chances. So even with an extreme q, a step takes time by the smaller of the two nodes' degrees.
std::uint32_t Walker::biased_step(std::uint32_t previous, const Arcs& arcs, Draws& draws) {
  const Arcs before(graph_, previous);
  const double ceiling = std::max(1.0, far_bias_);
  const double least = std::min(1.0, far_bias_);
  const double excess =
      back_bias_ > ceiling
          ? (back_bias_ - ceiling) * static_cast<double>(arcs.weight(arcs.to(previous)))
          : 0;
  const double area = excess + ceiling * static_cast<double>(arcs.total());
  for (std::size_t tries = std::min(arcs.count(), before.count()); tries > 0; --tries) {
    if (excess > 0 && draws.unit() * area < excess) return previous;
    const std::uint32_t target = arcs.draw(draws);
    const double height = draws.unit() * ceiling;
    if (target == previous) {
      if (height < back_bias_) return target;
    } else if (height < least || height < (before.to(target) != no_arc ? 1 : far_bias_)) {
      return target;
    }
  }
  return arcs.target(exact_choice(arcs.to(previous), before, arcs, draws));
}

std::size_t Walker::exact_choice(std::size_t back, const Arcs& before, const Arcs& arcs,
                                 Draws& draws) {
  not_far_.clear();
  std::uint64_t near = 0;
  const auto add_near = [&](std::size_t arc) {
    if (arc == no_arc || arc == back) return;
    not_far_.push_back(arc);
    near += arcs.weight(arc);
  };
  if (before.count() < arcs.count()) {
    for (std::size_t arc = 0; arc < before.count(); ++arc) add_near(arcs.to(before.target(arc)));
  } else {
    for (std::size_t arc = 0; arc < arcs.count(); ++arc) {
      if (before.to(arcs.target(arc)) != no_arc) add_near(arc);
    }
  }
  const std::uint64_t far = arcs.total() - near - arcs.weight(back);
  const double up_to_near = back_bias_ * static_cast<double>(arcs.weight(back));
  const double up_to_far = up_to_near + static_cast<double>(near);
  const double kind = draws.unit() * (up_to_far + far_bias_ * static_cast<double>(far));
  if (kind < up_to_near) return back;
  if (kind < up_to_far) {
    auto arc = not_far_.begin();
    for (std::uint64_t point = draws.below(near); point >= arcs.weight(*arc); ++arc)
      point -= arcs.weight(*arc);
    return *arc;
  }
  // A point among the far arcs, moved past the others.
  if (back != no_arc) not_far_.insert(std::ranges::lower_bound(not_far_, back), back);
  std::uint64_t point = draws.below(far);
  for (const std::size_t arc : not_far_) {
    if (point >= arcs.start(arc)) point += arcs.weight(arc);
  }
  return arcs.at(point);
}

}  // namespace weft::detail
