#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace weft::detail::tokenizers {

/// The pairs of tokens that BPE joins. The pair that is listed first is joined first.
class Merges {
 public:
  struct Merge {
    std::int32_t left = -1;
    std::int32_t right = -1;
    std::int32_t rank = INT32_MAX;  ///< Its place in the list; this value for no merge.
    std::int32_t result = -1;
  };

  Merges() = default;
  explicit Merges(std::span<const Merge> merges);

  /// Joins neighbours, leftmost first among equals, until none is listed.
  void apply(std::vector<std::int32_t>& ids) const;

 private:
  [[nodiscard]] std::size_t slot_of(std::int32_t left, std::int32_t right) const;
  [[nodiscard]] const Merge& find(std::int32_t left, std::int32_t right) const {
    return slots_[slot_of(left, right)];
  }

  void apply_to_few(std::vector<std::int32_t>& ids) const;
  void apply_to_many(std::vector<std::int32_t>& ids) const;

  std::vector<Merge> slots_;  // open addressing: a power of two, at most half full
};

}  // namespace weft::detail::tokenizers
