#pragma once

#include <cstdint>
#include <span>

#include "train/pairs.hpp"
#include "train/sampling/word_probabilities.hpp"
#include "weft/core/random.hpp"
#include "weft/data/loader.hpp"

namespace weft::app {

/// Turns batches into pairs. Every random choice is keyed on the sample's number in the run, so a
/// sample gives the same pairs on whichever rank it lands. Local.
class Sampler {
 public:
  struct Probabilities {
    Vector<std::uint32_t> keep;  ///< By word; the last stands for all later ones.
    Vector<AliasSlot> negatives;
    Vector<std::int32_t> first_slot;  ///< Of each stratum, and one more.
    std::int64_t separator;
    Random for_tokens;
    Random for_negatives;
    int window;
  };

  /// What is left of a sample after thinning.
  struct Centres {
    std::uint8_t marks[block_tokens];  ///< For each token: half its window if it is kept.
    std::uint8_t tokens[block_tokens];
    Reach reach[block_tokens];
  };

  /// For batches of up to `max_samples` blocks of `block_tokens`.
  Sampler(std::span<const Word> vocabulary, const Recipe& recipe, std::int64_t max_samples);

  /// Valid until the next call. With gaps, every sample has room for all the words that it might
  /// have, and so the host need not wait to learn the lengths of the lists.
  Pairs draw(const Batch& batch, bool has_gaps);

 private:
  Probabilities probabilities_;
  int tile_negatives_;
  Vector<Centres> centres_;
  Vector<std::int64_t> words_;
  Vector<Reach> reach_;
  Vector<SampleSpan> spans_;
  decltype(Kokkos::create_mirror_view(spans_)) host_spans_;
};

}  // namespace weft::app
