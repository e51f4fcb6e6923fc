#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "weft/comm/communicator.hpp"
#include "weft/core/views.hpp"
#include "weft/data/tokens.hpp"
#include "weft/state/state.hpp"

namespace weft {

struct LoaderOptions {
  /// Tokens in a sample.
  std::int64_t block_size = 256;

  /// Samples in a step, over all ranks. The number of ranks need not divide it.
  std::int64_t global_batch = 64;

  std::int64_t epochs = 1;
  std::uint64_t seed = 0;
  bool shuffle = true;

  /// Whether the tokens after the last whole block are served too, filled up with separators.
  bool pad_last_block = false;

  /// Where batches are put, and on what their copying is ordered.
  Space space = {};
};

/// This rank's share of one step. Valid until the loader's next batch.
struct Batch {
  /// A row for each sample. There may be none.
  Matrix<const std::int64_t> tokens;

  /// The number of the first row's sample in the whole run; the other rows follow on. Key random
  /// numbers on it, and they will not depend on the number of ranks.
  std::int64_t first_sample = 0;

  /// The same tokens as one list.
  [[nodiscard]] Vector<const std::int64_t> ids() const {
    return Vector<const std::int64_t>(tokens.data(), tokens.size());
  }
};

/// Serves a dataset in the *elastic order*. The data is cut into blocks, and each epoch is a fresh
/// permutation of them, so sample k of the run is a function of the seed and k alone. A step takes
/// the next `global_batch` samples, across the ends of epochs, and each rank a consecutive slice of
/// those. All ranks get the same number of steps; only the last step can be short.
class Loader {
 public:
  /// Collective over `ranks`, which all give the same data and options.
  Loader(const Communicator& ranks, Tokens tokens, const LoaderOptions& options = {});
  Loader(Loader&& other) noexcept;
  Loader& operator=(Loader&& other) noexcept;
  ~Loader();

  /// Nothing after the last step. Collective, so that a failed read is an Error on every rank.
  std::optional<Batch> next();

  /// The number of steps taken so far, and in the whole run.
  [[nodiscard]] std::int64_t step() const;
  [[nodiscard]] std::int64_t total_steps() const;

  /// Adds the position, which is one counter, and requires the data and the order to be the same.
  void describe(State& state, const std::string& name);

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace weft
