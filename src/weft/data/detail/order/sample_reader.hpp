#pragma once

#include <span>
#include <vector>

#include "weft/data/detail/order/block_order.hpp"
#include "weft/data/detail/order/staged_mixer.hpp"
#include "weft/data/detail/reading/mapped_tokens.hpp"
#include "weft/data/samples.hpp"

namespace weft::detail {

/// What `Samples` does, for a mix that may have stages. Local, and for one thread at a time.
class SampleReader {
 public:
  using Place = Samples::Place;

  SampleReader(StagedMixer mixer, const SampleOptions& options);

  /// A Place has an index of these.
  [[nodiscard]] const std::vector<StagedMixer::Source>& sources() const { return mixer_.sources(); }
  [[nodiscard]] std::int64_t epoch_size() const { return epoch_size_; }

  /// For up to `most_shuffled` samples.
  void locate(std::int64_t first, std::span<Place> places) const;

  /// Unless `found` is empty, it gets the place of each row.
  void read(std::int64_t first, std::span<std::int64_t> rows, std::span<Place> found = {});

 private:
  struct Source {
    TokenRange range;
    MappedTokens mapped;
    Random random;
    std::int64_t blocks;
    BlockOrder order;
  };

  void read_block(const Place& place, std::span<std::int64_t> ids, const std::byte* upcoming);

  SampleOptions options_;
  StagedMixer mixer_;
  std::vector<Source> sources_;
  std::int64_t epoch_size_ = 0;
};

}  // namespace weft::detail
