#pragma once

#include "weft/comm/detail/patterns/resumable_job.hpp"
#include "weft/data/detail/packing/draft/draft.hpp"

namespace weft::detail {

/// Keeps beside a draft the words that its numbers stand for, for a later launch. Local.
class WordFile {
 public:
  explicit WordFile(const std::filesystem::path& draft) : file_(File::create(path_for(draft))) {}

  static std::filesystem::path path_for(std::filesystem::path draft) { return draft += ".words"; }

  /// Adds those that are new, and syncs.
  void update(const WordNumbers& words);

 private:
  File file_;
  std::size_t count_ = 0;
};

/// The drafts of a text that was cut into words.
struct WordDrafts {
  const std::vector<DraftSpan>& spans;
  std::string own_file;
  WordNumbers& own_words;
  std::string inputs;  ///< For messages.
};

/// A word's id is its place by count, which is known only at the end of the text. This counts the
/// words, writes the vocabulary, and returns the ids: without rare words, and without documents
/// that have no others. Collective.
IdSequence number_words(Heartbeat& heartbeat, const ResumableJob& job, const WordDrafts& drafts,
                        const PackOptions& options, PackManifest& manifest,
                        std::vector<std::string>& warnings);

}  // namespace weft::detail
