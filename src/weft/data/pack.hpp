#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "weft/comm/communicator.hpp"
#include "weft/data/tokenizer.hpp"

namespace weft {

struct PackOptions {
  Tokenizer tokenizer = Tokenizer::words;
  Documents documents = Documents::line;

  /// Rarer words are left out of the vocabulary and of the text.
  std::int64_t min_count = 5;

  /// Tokens in each file. 0 means 2^22, or all of them if they are fewer.
  std::int64_t chunk_size = 0;

  /// Whether to replace a folder that was packed from other text or with other options. Without
  /// this, that is an Error which names the difference. A folder with other files in it is never
  /// replaced, and one that matches but is damaged always is.
  bool overwrite = false;

  bool show_progress = false;

  /// Called on all ranks every few megabytes, so it may be collective. If it returns true on any,
  /// packing ends with a `stopped` Error.
  std::function<bool()> should_stop = nullptr;
};

struct PackReport {
  /// The folder already held this text, packed in this way, and was left as it was.
  bool reused = false;

  std::int64_t words = 0;  ///< That were kept. Separators do not count.
  std::int64_t documents = 0;
  std::int64_t vocabulary_size = 0;

  /// What was wrong with the text and how it was read, for the user. On rank 0 only.
  std::vector<std::string> warnings;
};

/// Packs text files, plain or gzip, into LITPKDS token files with a vocabulary and a manifest.
/// `folder` appears whole or not at all. Each input is read once, so it may be a pipe.
///
/// Collective. Rank 0 does the work, in memory that grows with the number of distinct words only.
PackReport pack_text(const Communicator& ranks, const std::vector<std::filesystem::path>& inputs,
                     const std::filesystem::path& folder, const PackOptions& options = {});

}  // namespace weft
