#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "weft/comm/communicator.hpp"
#include "weft/core/views.hpp"
#include "weft/data/loader_options.hpp"
#include "weft/state/state.hpp"

namespace weft {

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

/// A Batch as a language model takes it, by Megatron's rules. Each matrix is contiguous, and has
/// one column fewer than the tokens. Valid for as long as the Batch.
struct TrainingBatch {
  Matrix<const std::int64_t> inputs;   ///< All tokens of a row but the last.
  Matrix<const std::int64_t> targets;  ///< All but the first.
  Matrix<const std::int64_t> position_ids;

  /// 1 where the target counts, and else 0. Prompts and padding never do.
  Matrix<const float> loss_mask;

  /// For FlashAttention: where each sequence starts among the inputs of all rows, and then their
  /// number. A sequence is what a row has of one document, or its padding.
  Vector<const std::int32_t> cu_seqlens;
  std::int64_t max_seqlen = 0;
};

/// Serves batches, by default in the elastic order of `Samples`. A step takes the next
/// `global_batch` samples, across the ends of epochs, and each rank a consecutive slice of those.
/// All ranks get the same number of steps; only the last step can be short. A run that is made
/// longer after a short step goes on from the next sample, so its batches are not those of an
/// unbroken run, unless it has `whole_steps`.
class Loader {
 public:
  /// Collective over `ranks`, which all give the same data and options. Batches are copied on
  /// `space`, and are for kernels on it.
  Loader(const Communicator& ranks, const Tokens& tokens, const LoaderOptions& options = {},
         const Space& space = {});
  Loader(const Communicator& ranks, const Mix& mix, const LoaderOptions& options = {},
         const Space& space = {});

  /// The batches of a PyTorch DataLoader over lit-gpt's CombinedDataset, or its PackedDataset if
  /// there is one source. All ranks end with the first that would. What this order never reads is
  /// reported in a warning. It resumes only on the same number of ranks. Collective.
  static Loader in_litgpt_order(const Communicator& ranks, const Mix& mix,
                                const LitGptOptions& options, const Space& space = {});

  Loader(Loader&& other) noexcept;
  Loader& operator=(Loader&& other) noexcept;
  ~Loader();

  /// Nothing after the last step. Collective, so that a failed read is an Error on every rank; the
  /// step can then be tried again.
  std::optional<Batch> next();

  /// `next` for a loop that already agrees and waits once in a step. It is local, so tell the other
  /// ranks if it throws. Wait for the loader's execution space between two calls.
  std::optional<Batch> next_local();

  /// The global numbers of this rank's microbatches; none unless the options ask for them. Local.
  [[nodiscard]] Segment microbatches() const;

  /// One of those, of the batch that `next` last gave. In a short step it may have no rows. Local.
  [[nodiscard]] Batch microbatch(std::int64_t number) const;

  /// That batch, or one of its microbatches, if the options have `for_training`. Local, and waits
  /// for nothing.
  [[nodiscard]] TrainingBatch for_training() const;
  [[nodiscard]] TrainingBatch for_training(std::int64_t microbatch) const;

  /// Keeps that batch valid, in all those forms, for as long as the result lives, with no copy. The
  /// result may outlive the loader, but not the Runtime. Local.
  [[nodiscard]] std::shared_ptr<const void> keep_batch() const;

  /// The number of steps taken so far, and in the whole run: 2^62 if it has no end. Skipped
  /// steps count once a later one is taken, so the two are equal after the last batch. Local.
  [[nodiscard]] std::int64_t step() const;
  [[nodiscard]] std::int64_t total_steps() const;

  /// Makes `step` the number of steps taken, as whole batches from the first sample. Collective.
  void seek(std::int64_t step);

  /// Adds the position, which is one counter, and requires the data and the order to be the same,
  /// but for stages and skipped steps that the checkpoint has not reached. Local.
  void describe(State& state, const std::string& name);

 private:
  struct Impl;
  explicit Loader(std::unique_ptr<Impl> impl);

  std::unique_ptr<Impl> impl_;
};

}  // namespace weft
