#pragma once

#include <cstdint>

#include "weft/data/samples.hpp"

namespace weft {

/// For the elastic order. SampleOptions explains the members that it also has.
struct LoaderOptions {
  std::int64_t block_size = 256;
  std::int64_t overlap = 0;

  /// Samples in a step, over all ranks. The number of ranks need not divide it.
  std::int64_t global_batch = 64;

  /// The length of the run, in units of `Samples::epoch_size`; or in steps, if that is above 0.
  /// Either may change between launches. `steps` counts whole batches from the first sample.
  std::int64_t epochs = 1;
  std::int64_t steps = 0;

  std::uint64_t seed = 0;
  bool shuffle = true;
  std::int64_t shuffle_window = detail::default_shuffle_window;
  bool pad_last_block = false;

  /// How many batches a thread may read ahead; 0 for no thread.
  int prefetch = 2;

  /// If above 0, a step's samples are cut into this many nearly equal microbatches, whatever the
  /// ranks. Each rank gets whole ones: the same that a GradientSum over those ranks gives it.
  std::int64_t microbatches = 0;
};

/// For lit-gpt's order. PackedDatasetOptions explains the members that it also has.
struct LitGptOptions {
  std::int64_t n_chunks = 1;
  std::int64_t block_size = 0;

  /// Samples in a step, on each rank.
  std::int64_t batch_size = 1;

  /// The DataLoader's `num_workers`. It changes the order, and starts no processes.
  std::int64_t workers = 0;

  /// It may differ between ranks: lit-gpt's training script adds the rank.
  std::uint64_t seed = 12345;

  bool shuffle = true;
  bool wrap = false;
  int prefetch = 2;
};

}  // namespace weft
