#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "weft/checkpoint/reader.hpp"
#include "weft/comm/runtime.hpp"
#include "weft/data/tokens.hpp"

namespace weft::app {

/// In a run's checkpoint: the two matrices, of which the first is the result, and Adagrad's sums.
inline constexpr std::array trained_keys{"model.input.weight", "model.output.weight",
                                         "model.input.squares", "model.output.squares"};
inline constexpr const char* vectors_key = trained_keys[0];

/// The words of a run that started from a model, each with a newline.
inline constexpr const char* words_key = "words";

/// Adds `lines` under that key. Every rank holds them all.
void add_words(State& state, std::string& lines, const Communicator& ranks);

/// Both leave out the counts.
std::string lines_of_words(std::span<const Word> words);
std::vector<Word> words_on_lines(std::string_view lines);

/// Null if the checkpoint has no such tensor.
const TensorInfo* tensor_in(const CheckpointInfo& checkpoint, std::string_view key);

/// A checkpoint of `weft train`, or a word2vec file. Every rank holds its words, and none its
/// tensors. Making one and `read` are collective over the job, and a stop signal ends them.
class StoredModel {
 public:
  /// A row for each word.
  struct Tensor {
    std::string key;
    Shape row_shape;

    [[nodiscard]] std::int64_t width() const { return row_shape.empty() ? 1 : row_shape[0]; }

    /// Some consecutive rows of one with `all_rows`.
    [[nodiscard]] ShardedTensor block(Segment rows, std::int64_t all_rows, float* values) const;
  };

  using TakeRows = std::function<void(std::int64_t first_row, std::span<const float> values)>;

  /// `source` comes from `model_at`.
  StoredModel(const Runtime& runtime, std::string source);

  [[nodiscard]] const std::string& source() const { return source_; }
  [[nodiscard]] const std::vector<Word>& words() const { return words_; }

  /// The vectors come first. A file has no others.
  [[nodiscard]] const std::vector<Tensor>& tensors() const { return tensors_; }
  [[nodiscard]] std::int64_t dim() const { return tensors_.front().width(); }

  /// Those of the checkpoint. A file has none.
  [[nodiscard]] const std::map<std::string, std::string>& settings() const { return settings_; }

  /// Passes all rows to `take` on every rank, in order and a few megabytes at a time. `take` may be
  /// collective, and else must not throw.
  void read(const Tensor& tensor, const TakeRows& take) const;

 private:
  void open_checkpoint();
  void open_file();
  void read_checkpoint(const Tensor& tensor, const TakeRows& take) const;
  void read_file(const TakeRows& take) const;

  /// Gives every rank the bytes of `root`, unless a stop is due.
  [[nodiscard]] std::string share(std::string bytes, int root = 0) const;

  const Runtime& runtime_;
  Communicator ranks_;
  std::string source_;
  std::optional<CheckpointReader> checkpoint_;
  std::vector<Word> words_;
  std::vector<bool> is_left_out_;  // on rank 0, for each word of a file
  std::vector<Tensor> tensors_;
  std::map<std::string, std::string> settings_;
};

/// The checkpoint or the file that a path stands for: of a run, its newest. Collective.
std::string model_at(const Communicator& ranks, const std::string& path);

/// Calls `work` with the model at `path`; and again with a newer one, if its run is still going and
/// removes that checkpoint meanwhile. Collective over the job.
void with_model_at(const Runtime& runtime, const std::string& path,
                   const std::function<void(const StoredModel&)>& work);

}  // namespace weft::app
