#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "weft/comm/communicator.hpp"
#include "weft/data/tokenizer.hpp"
#include "weft/data/tokens.hpp"

namespace weft {

struct PackReport;

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): it grows at the end
struct PackOptions {
  TokenizerKind tokenizer = TokenizerKind::words;

  /// For `TokenizerKind::bpe`: what BpeTokenizer takes, and whether each document gets the tokens
  /// of its template.
  std::filesystem::path tokenizer_file = {};
  bool with_template = true;

  /// What ends each document: "eos", "none", an id, or a token such as "<|endoftext|>". By default
  /// "eos", which for `bytes` is 256. Words always get the id after the last word's. For token
  /// files, nothing is added: this names the id that they already have, if any.
  std::string separator = {};

  /// In plain text. In JSON Lines, a document is a line.
  Documents documents = Documents::line;

  /// By default a file is JSON Lines if its name has the extension .jsonl, .ndjson or .json.
  std::optional<bool> json_lines = std::nullopt;

  /// The member of a JSON line, or the column of a Parquet file, which may hold lists of ids.
  std::string field = "text";

  /// Whether a line that is not JSON, or lacks the field, is counted and left out, or an Error.
  bool skip_bad_lines = false;

  /// Rarer words are left out of the vocabulary and of the text.
  std::int64_t min_count = 5;

  /// For inputs that are token files.
  TokensOptions token_files = {};

  /// Tokens in each file. 0 means 2^22, or all of them if they are fewer.
  std::int64_t chunk_size = 0;

  /// Whether to replace a folder that was packed from other data or with other options. Without
  /// this, that is an Error which names the difference. A folder with other files in it is never
  /// replaced, and one that matches but is damaged always is.
  bool overwrite = false;

  bool show_progress = false;

  /// Called on all ranks a few times a second, so it may be collective. If it returns true on any,
  /// packing ends with a `stopped` Error.
  std::function<bool()> should_stop = nullptr;

  /// Called on rank 0 just before new files take their place. If it throws, they do not.
  std::function<void(const PackReport&)> before_commit = nullptr;

  /// For a tiktoken file: the name that BpeTokenizer takes.
  std::string expression = {};

  /// For fine-tuning: a second field or column, whose tokens come before those of `field` and are
  /// masked out of the loss.
  std::string prompt_field = {};

  /// If above 0, documents are kept whole, in rows of this many tokens that are filled by best fit.
  /// A Loader then takes it as its `block_size`.
  std::int64_t row_length = 0;

  /// Whether the tokenizer is `whitespace` in place of `words` if the inputs hold ids: token files,
  /// lists of ids, or text that has only whole numbers. With `whitespace`, each id is a word that
  /// is spelt with its digits.
  bool detect_ids = false;
};

struct PackReport {
  /// The folder already held this data, packed in this way, and was left as it was.
  bool reused = false;

  std::int64_t tokens = 0;  ///< With separators.
  std::optional<std::int64_t> documents;
  std::int64_t id_count = 0;
  std::optional<std::int64_t> separator;

  /// Met while packing, so 0 if it was `reused`.
  std::int64_t invalid_bytes = 0;
  std::int64_t skipped_lines = 0;

  /// What was wrong with the input and how it was read, for the user. On rank 0 only.
  std::vector<std::string> warnings;
};

/// Packs files and folders into LITPKDS files with a manifest. The inputs are text or JSON Lines
/// (plain, gzip or zstd) or Parquet, or else all token files. `folder` appears whole or not at all.
/// An input that changes meanwhile is an `io` Error.
///
/// Collective. The ranks share the work, and the output is the same for any number of them. Text is
/// read once, so it may come from a pipe; rank 0 then reads alone. Without a pipe, a call that was
/// stopped or killed leaves its work in a hidden folder, and the same call goes on from there.
PackReport pack_dataset(const Communicator& ranks, const std::vector<std::filesystem::path>& inputs,
                        const std::filesystem::path& folder, const PackOptions& options = {});

}  // namespace weft
