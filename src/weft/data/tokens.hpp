#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "weft/comm/communicator.hpp"

namespace weft {

/// A vocabulary entry. Its id is its position, and the most frequent word comes first.
struct Word {
  std::string text;
  std::int64_t count = 0;
};

/// A packed dataset: one sequence of token ids, in which every document ends with `separator()`.
/// All calls but `verify` are local. Use a copy on each thread.
class Tokens {
 public:
  Tokens(const Tokens& other);
  Tokens(Tokens&& other) noexcept;
  Tokens& operator=(Tokens other) noexcept;
  ~Tokens();

  /// The true length: separators count, and the last file's padding does not.
  [[nodiscard]] std::int64_t size() const;

  /// The id after the last word's, and so also the number of words in the vocabulary.
  [[nodiscard]] std::int64_t separator() const;

  /// Differs between datasets whose ids or words differ, however they are cut into files.
  [[nodiscard]] std::string fingerprint() const;

  /// Reads the vocabulary file, and checks it against its checksum.
  [[nodiscard]] std::vector<Word> read_vocabulary() const;

  /// Fills `ids` from position `first` on. Every id is checked to be at most `separator()`.
  void read(std::int64_t first, std::span<std::int64_t> ids);

  /// Checks every token file against its checksum. Collective: the ranks share the files.
  void verify(const Communicator& ranks) const;

 private:
  friend Tokens open_tokens(const std::filesystem::path& folder);
  struct Impl;
  explicit Tokens(std::unique_ptr<Impl> impl);

  std::unique_ptr<Impl> impl_;
};

/// Opens a folder that `pack_text` wrote. Local, and reads only the manifest.
Tokens open_tokens(const std::filesystem::path& folder);

}  // namespace weft
