#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "weft/data/tokens.hpp"

namespace weft {

namespace detail {
inline constexpr std::int64_t default_shuffle_window = std::int64_t{1} << 29U;  // 1 GiB of `u16`
}

struct SampleOptions {
  /// Tokens in a sample.
  std::int64_t block_size = 256;

  /// How many of them the next block repeats. A language model with a context of 2048 wants a
  /// `block_size` of 2049 and an overlap of 1, so that every token is a target once.
  std::int64_t overlap = 0;

  std::uint64_t seed = 0;
  bool shuffle = true;

  /// The tokens being served at any time come from 1024 random stretches that have about this many
  /// together, and that is all that need be in memory. 0 shuffles all blocks at once.
  std::int64_t shuffle_window = detail::default_shuffle_window;

  /// Whether the tokens after the last whole block are served too, filled up with separators.
  bool pad_last_block = false;
};

/// The *elastic order*: an endless sequence in which sample k is a function of the seed and k
/// alone, found in constant time. A dataset is cut into blocks, across the ends of files, and each
/// of its epochs is a fresh permutation of them. The sources of a mix take turns, in proportion to
/// their weights, and each goes through epochs of its own. Local, and for one thread at a time.
class Samples {
 public:
  struct Place {
    std::size_t source = 0;
    std::int64_t epoch = 0;
    std::int64_t position = 0;  ///< Of the block's first token.
  };

  Samples(const Tokens& tokens, const SampleOptions& options);
  Samples(const Mix& mix, const SampleOptions& options);
  Samples(Samples&& other) noexcept;
  Samples& operator=(Samples&& other) noexcept;
  ~Samples();

  /// The blocks of all sources that have any weight.
  [[nodiscard]] std::int64_t epoch_size() const;

  [[nodiscard]] Place locate(std::int64_t sample) const;

  /// Fills `rows`, a whole number of blocks, with the samples from `first` on.
  void read(std::int64_t first, std::span<std::int64_t> rows);

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace weft
