#pragma once

#include <optional>
#include <span>
#include <vector>

#include "weft/data/detail/order/sample_reader.hpp"
#include "weft/data/detail/training/layout.hpp"

namespace weft::detail {

/// Derives the arrays of a TrainingBatch from its tokens. It runs where they are read, on the host
/// and ahead of the step: the host needs the length of `cu_seqlens` and `max_seqlen`, and would
/// have to wait for a kernel that found them. Local, and for one thread at a time.
class TrainingWriter {
 public:
  TrainingWriter(std::span<const StagedMixer::Source> sources, const LoaderOptions& options,
                 const TrainingLayout& layout);

  /// `block` starts with a row of tokens for each place. `cuts` has the row after the last of each
  /// microbatch. Returns how many of the block's words are in use.
  std::int64_t write(std::int64_t* block, std::span<const Samples::Place> places,
                     std::span<const std::int64_t> cuts);

 private:
  struct Source {
    TokenRange range;
    std::int64_t end_token;  // negative if there is none
    std::optional<MappedTokens> mask;
  };

  /// Fills `marks_` for a row, and returns how many of its tokens come before its padding.
  std::int64_t mark(const Samples::Place& place, const std::int64_t* ids);

  /// Adds the end of each of the row's sequences at `ends`, and returns the place for the next.
  std::int32_t* write_row(std::int64_t* block, std::int64_t row, const Samples::Place& place,
                          std::int32_t* ends);

  TrainingLayout layout_;
  std::int64_t width_;  // of the inputs
  bool resets_positions_;
  bool resets_attention_;
  bool masks_ends_;
  std::vector<Source> sources_;
  std::vector<std::int64_t> marks_;  // the Mark of each token of a row
};

}  // namespace weft::detail
