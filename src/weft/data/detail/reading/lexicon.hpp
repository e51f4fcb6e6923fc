#pragma once

#include <filesystem>
#include <functional>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "weft/data/detail/formats/pack_manifest.hpp"
#include "weft/data/tokenizer.hpp"
#include "weft/data/tokens.hpp"

namespace weft::detail {

/// What the ids of a packed folder mean. Its file is read when it is first needed.
class Lexicon {
 public:
  Lexicon(std::filesystem::path folder, const PackManifest& manifest);

  [[nodiscard]] std::string tokenizer() const { return std::string(name_of(tokenizer_)); }
  [[nodiscard]] std::vector<Word> read_words() const;
  [[nodiscard]] std::string decode(std::span<const std::int64_t> ids) const;

  /// Checks the file against its checksum.
  void verify() const;

  /// Gives another packed folder the same file.
  void copy_to(const std::filesystem::path& folder) const;

 private:
  using Decode = std::function<std::string(std::span<const std::int64_t>)>;

  [[nodiscard]] Decode load() const;

  std::filesystem::path folder_;
  TokenizerKind tokenizer_;
  std::int64_t id_count_;
  std::string checksum_;
  mutable std::mutex loading_;
  mutable Decode decode_;
};

}  // namespace weft::detail
