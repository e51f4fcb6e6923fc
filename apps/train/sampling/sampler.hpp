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
    Vector<std::uint32_t> keep;  ///< For each word, and one more for the separator.
    Vector<AliasSlot> negatives;
    Random for_tokens;
    Random for_negatives;
    int window;
  };

  struct Arrays {
    Vector<std::int64_t> words;
    Vector<std::int32_t> documents;  ///< For each centre: equal within a document of a sample.
    Vector<std::uint8_t> widths;     ///< For each centre: half its window.
    Vector<Reach> reach;
    Vector<std::int32_t> first_centre;  ///< For each sample, and one more.
    Vector<std::int32_t> first_tile;
    Vector<Tile> tiles;
  };

  /// For batches of up to `max_samples` blocks of `block_tokens`.
  Sampler(std::span<const Word> vocabulary, const Recipe& recipe, std::int64_t max_samples);

  /// Valid until the next call.
  Pairs draw(const Batch& batch);

 private:
  Probabilities probabilities_;
  Arrays arrays_;
};

}  // namespace weft::app
