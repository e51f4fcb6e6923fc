#pragma once

#include <set>
#include <string>

#include "common/stored_model.hpp"
#include "train/recipe.hpp"

namespace weft::app {

/// What `--from` asks for.
struct Start {
  std::string from;             ///< Empty for a run from random vectors.
  std::set<std::string> given;  ///< The options of the recipe that are not left to that model.
};

/// What a run keeps of the model that it started from. Its rows are the words of its data, and then
/// those of that model which the data lacks. Its checkpoints hold all of this, so a resume does not
/// read that model again.
class Origin {
 public:
  /// For a new run on data with this vocabulary. Local, and all ranks throw alike.
  Origin(const Communicator& ranks, const Start& start, const StoredModel& model,
         std::span<const Word> vocabulary, const Recipe& given);

  /// For resuming. Nothing for a run that did not start from a model. Refuses another `start` than
  /// the checkpoint had. Collective over the job.
  static std::optional<Origin> of(const Runtime& runtime, const Start& start,
                                  const CheckpointInfo& checkpoint, const Recipe& given);

  /// With the model's settings in place of those that were not given.
  [[nodiscard]] const Recipe& recipe() const { return recipe_; }

  [[nodiscard]] std::int64_t rows() const { return rows_; }
  [[nodiscard]] std::vector<Word> words() const { return words_on_lines(words_); }

  /// The checkpoint or the file.
  [[nodiscard]] const std::string& source() const { return source_; }

  /// For a new run: copies each row of the model to its word's row in `tables`. Collective.
  void copy_rows(const StoredModel& model, const State& tables);

  void describe(State& state, const std::string& name);

 private:
  Origin(Communicator ranks, const Recipe& recipe) : ranks_(std::move(ranks)), recipe_(recipe) {}

  void place_words(const StoredModel& model, std::span<const Word> vocabulary);

  Communicator ranks_;
  Recipe recipe_;
  std::string argument_;  // as it was typed
  std::string path_;      // absolute
  std::string source_;
  std::string fingerprint_;
  std::int64_t rows_ = 0;
  std::string words_;                      // each with a newline
  std::vector<std::int64_t> row_of_word_;  // of the model's, until they are copied
};

}  // namespace weft::app
