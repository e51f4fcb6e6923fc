#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "weft/core/detail/fail.hpp"
#include "weft/data/detail/formats/token_file.hpp"
#include "weft/data/detail/reading/lexicon.hpp"

namespace weft::detail {

/// The values of a loss mask. Only a separator that is a `target` ends a document.
struct Mark {
  static constexpr std::int64_t masked = 0;
  static constexpr std::int64_t target = 1;
  static constexpr std::int64_t inner_target = 2;
};

/// The files of a dataset, and what is known of them together. It never changes.
struct Catalogue {
  std::string name;  ///< For messages, in quotes.
  std::vector<StoredFile> files;
  std::vector<std::int64_t> starts;  ///< The position of each file's first token, and then the end.
  std::string fingerprint;
  std::string vocabulary_checksum;  ///< Empty if none of its parts has one.
  std::filesystem::path sole_pack;  ///< The packed folder, if that is all there is.
  std::optional<std::int64_t> separator;
  std::optional<std::int64_t> id_count;
  std::optional<std::int64_t> documents;
  std::unique_ptr<Lexicon> lexicon;

  /// If above 0, documents lie whole in rows of this many tokens, which separators fill up.
  std::int64_t row_length = 0;

  /// Null, or a Mark for each token.
  std::shared_ptr<const Catalogue> loss_mask;

  [[nodiscard]] std::size_t file_at(std::int64_t position) const {
    // Most datasets have files of one size.
    const auto guess = static_cast<std::size_t>(position / std::max<std::int64_t>(starts[1], 1));
    if (guess < files.size() && starts[guess] <= position && position < starts[guess + 1])
      return guess;
    return static_cast<std::size_t>(std::upper_bound(starts.begin(), starts.end(), position) -
                                    starts.begin() - 1);
  }

  /// Cuts a read at the ends of files, and calls `read(file, first token in it, ids)` for each.
  template <class Read>
  void for_each_part(std::int64_t position, std::span<std::int64_t> ids, Read read) const {
    while (!ids.empty()) {
      const std::size_t file = file_at(position);
      const auto count =
          std::min(ids.size(), static_cast<std::size_t>(starts[file + 1] - position));
      read(file, position - starts[file], ids.first(count));
      position += static_cast<std::int64_t>(count);
      ids = ids.subspan(count);
    }
  }

  [[nodiscard]] const Lexicon& required_lexicon() const {
    if (!lexicon) {
      bad_input("{} has ids, but no vocabulary or tokenizer; pack the text with 'weft data pack'",
                name);
    }
    return *lexicon;
  }
};

}  // namespace weft::detail
