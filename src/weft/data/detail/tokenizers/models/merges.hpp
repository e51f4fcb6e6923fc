#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "weft/core/detail/memory/random_access_table.hpp"

namespace weft::detail::tokenizers {

/// The pairs of tokens that BPE joins. The pair that is listed first is joined first.
class Merges {
 public:
  struct Merge {
    std::int32_t left;
    std::int32_t right;
    std::int32_t result;
  };

  /// More than any merge has.
  static constexpr std::uint32_t no_rank = (1 << 25) - 1;

  struct Outcome {
    std::uint32_t rank = no_rank;  ///< The merge's place in the list.
    std::int32_t result = -1;
  };

  struct Slot {
    std::uint64_t pair = UINT64_MAX;
    Outcome outcome = {};

    [[nodiscard]] Outcome outcome_for(std::uint64_t sought) const {
      return {outcome.rank | (0U - static_cast<std::uint32_t>(pair != sought)) >> 7U,
              outcome.result};
    }
  };

  Merges() = default;

  /// Fewer than `no_rank`. Of a pair that is listed twice, the later counts.
  explicit Merges(std::span<const Merge> merges);

  /// In each list, joins neighbours, leftmost first among equals, until none is listed.
  void apply(std::span<std::vector<std::int32_t>> lists) const;

  static std::uint64_t pair_of(std::int32_t left, std::int32_t right) {
    return std::uint64_t{static_cast<std::uint32_t>(left)} << 32U |
           static_cast<std::uint32_t>(right);
  }

  /// The only one that may have the pair.
  [[nodiscard]] const Slot& slot_for(std::uint64_t pair) const {
    return slots_[slot_of(pair, seeds_[bucket_of(pair)])];
  }

  /// The tokens of single bytes usually have ids below this, and their pairs have a plain table.
  static constexpr std::size_t small_ids = 512;
  [[nodiscard]] const Outcome& of_small(std::int32_t left, std::int32_t right) const {
    return of_small_[static_cast<std::size_t>(left) * small_ids + static_cast<std::size_t>(right)];
  }

 private:
  [[nodiscard]] std::size_t bucket_of(std::uint64_t pair) const {
    return (pair * 0x9e3779b97f4a7c15 >> 32U) * seeds_.size() >> 32U;
  }
  [[nodiscard]] std::size_t slot_of(std::uint64_t pair, std::uint32_t seed) const {
    const std::uint64_t mixed = pair * 0xbf58476d1ce4e5b9;
    return ((mixed ^ seed) * 0x94d049bb133111eb >> 32U) * slots_.size() >> 32U;
  }

  void place(std::span<const Slot> bucket, std::vector<bool>& is_taken);
  void apply_to_long(std::vector<std::int32_t>& ids) const;

  // A perfect hash, so that a lookup has no branch to mispredict: each bucket of a few pairs has a
  // seed that sends them all to free slots.
  RandomAccessTable<std::uint32_t> seeds_;
  RandomAccessTable<Slot> slots_;
  std::vector<Outcome> of_small_;
};

inline constexpr std::size_t longest_short_list = 127;

/// `Merges::apply`, but it leaves longer lists as they are.
void merge_short_lists(const Merges& merges, std::span<std::vector<std::int32_t>> lists);

}  // namespace weft::detail::tokenizers
