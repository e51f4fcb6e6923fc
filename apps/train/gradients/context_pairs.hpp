#pragma once

#include <array>
#include <cstdint>

#include "train/gradients/sample_rows.hpp"
#include "weft/core/lanes.hpp"

namespace weft::app::simd {

/// The pairs of one sample's centres with their contexts, as one flat list, so that they can be
/// scored in whole vectors. It is ordered by centre, and also linked by context.
class ContextPairs {
 public:
  static constexpr std::size_t capacity = std::size_t{block_tokens} * 2 * max_window + lane_count;

  /// The terms of one centre's input gradient.
  struct OfCentre {
    const ContextPairs& pairs;
    std::size_t pair;
    std::size_t end;

    [[nodiscard]] bool has_more() const { return pair < end; }
    void advance() { ++pair; }
    [[nodiscard]] float factor() const { return pairs.slopes[pair]; }
    [[nodiscard]] const float* row() const { return pairs.context_rows[pair]; }
  };

  /// The terms of one context's output gradient, last centre first.
  struct OfContext {
    const ContextPairs& pairs;
    std::size_t pair;

    [[nodiscard]] bool has_more() const { return pair != none; }
    void advance() { pair = pairs.earlier_[pair]; }
    [[nodiscard]] float factor() const { return pairs.slopes[pair]; }
    [[nodiscard]] const float* row() const { return pairs.centre_rows[pair]; }
  };

  /// Lists the pairs, and after them `lane_count` more whose rows are valid but which mean nothing.
  void list(const SampleRows& rows);

  /// The first pair of a centre; for the number of centres, the number of pairs.
  [[nodiscard]] std::size_t first_of(std::size_t centre) const { return first_[centre]; }

  [[nodiscard]] OfCentre of_centre(std::size_t centre) const {
    return {*this, first_[centre], first_[centre + 1]};
  }
  [[nodiscard]] OfContext of_context(std::size_t context) const { return {*this, last_[context]}; }

  std::array<const float*, capacity> centre_rows;
  std::array<const float*, capacity> context_rows;
  alignas(64) std::array<float, capacity> slopes;

 private:
  static constexpr std::uint16_t none = 0xffff;
  static_assert(capacity < none);

  std::array<std::uint16_t, block_tokens + 1> first_;
  std::array<std::uint16_t, block_tokens> last_;
  std::array<std::uint16_t, capacity> earlier_;  // the pair before, with the same context
};

}  // namespace weft::app::simd
