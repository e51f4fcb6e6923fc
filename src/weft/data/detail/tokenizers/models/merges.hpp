#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace weft::detail::tokenizers {

/// The pairs of tokens that BPE joins. The pair that is listed first is joined first.
class Merges {
 public:
  struct Merge {
    std::int32_t left;
    std::int32_t right;
    std::int32_t result;
  };

  static constexpr std::size_t max_count = (1 << 25) - 1;

  Merges() : Merges(std::span<const Merge>()) {}

  /// Of a pair that is listed twice, the later counts.
  explicit Merges(std::span<const Merge> merges);

  /// In each list, joins neighbours, leftmost first among equals, until none is listed.
  void apply(std::span<std::vector<std::int32_t>> lists) const;

 private:
  static constexpr std::uint32_t no_rank = max_count;

  struct Slot {
    std::uint64_t pair = UINT64_MAX;
    std::uint32_t rank = no_rank;  // its place in the list
    std::int32_t result = -1;
  };

  [[nodiscard]] std::size_t bucket_of(std::uint64_t pair) const;
  [[nodiscard]] std::size_t slot_of(std::uint64_t pair, std::uint32_t seed) const;
  [[nodiscard]] const Slot& slot_for(std::uint64_t pair) const;
  [[nodiscard]] Slot find(std::uint64_t pair) const;
  void place(std::span<const Slot> bucket, std::vector<bool>& is_taken);

  class ShortLists;
  void apply_to_long(std::vector<std::int32_t>& ids) const;

  // A perfect hash, so that a lookup has no branch to mispredict: each bucket of a few pairs has a
  // seed that sends them all to free slots.
  std::vector<std::uint32_t> seeds_;
  std::vector<Slot> slots_;
};

}  // namespace weft::detail::tokenizers
