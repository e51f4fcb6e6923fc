#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "weft/data/samples.hpp"

namespace weft {

/// The mix from some step on. Steps count from 0, so the first that has it is the one which `next`
/// gives when `Loader::step` is `first_step`.
struct MixStage {
  std::int64_t first_step = 0;

  /// A source that an earlier mix has too, by its length and fingerprint, goes on from where it
  /// was. Any other starts with its first epoch, and one that is left out rests.
  Mix mix = {};
};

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

  /// What follows the loader's own mix, in the order of the steps. These, and `skip`, may change
  /// between launches from the checkpoint's step on. Changing what came before it is refused.
  std::vector<MixStage> stages = {};

  /// Ranges of steps that are passed over, with their samples. The others keep their numbers and
  /// batches: `Loader::step` jumps, and `steps` counts the skipped ones too.
  std::vector<Segment> skip = {};

  /// Whether step n is always the `global_batch` samples from n times that on. The last is then
  /// filled up from the next epoch, so a run that is made longer equals an unbroken one. After a
  /// short step in an earlier launch, the samples that it lacked are passed over.
  bool whole_steps = false;

  /// Whether to prepare each batch for `Loader::for_training`. The rest is about that, and has
  /// Megatron's names.
  bool for_training = false;

  bool reset_position_ids = true;    ///< Positions restart at each document, and not only each row.
  bool reset_attention_mask = true;  ///< `cu_seqlens` cuts at each document, and not only each row.
  bool eod_mask_loss = true;         ///< There is no loss where the input ends a document.

  /// The id that ends a document. By default, each source's separator.
  std::optional<std::int64_t> end_token = std::nullopt;
};

/// For a RecordLoader. LoaderOptions explains the members that it also has.
struct RecordLoaderOptions {
  std::int64_t global_batch = 1024;
  std::int64_t epochs = 1;
  std::int64_t steps = 0;
  std::uint64_t seed = 0;
  bool shuffle = true;

  /// Each epoch cuts the records into blocks of this many, at other places, and shuffles those.
  /// By default it is 1 if they were packed in their own order; and else a 64th of them, or 4096 if
  /// that is less. Small blocks are slower.
  std::int64_t shuffle_block = 0;

  int prefetch = 2;
  std::int64_t microbatches = 0;
  bool whole_steps = false;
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
