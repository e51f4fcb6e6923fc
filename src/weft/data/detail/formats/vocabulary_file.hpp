#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "weft/data/tokens.hpp"

// vocabulary.tsv: a line for each id, with the word, a tab and its count.
namespace weft::detail {

inline constexpr const char* vocabulary_name = "vocabulary.tsv";

/// Writes and syncs the file, and returns its checksum.
std::string write_vocabulary(const std::filesystem::path& folder, std::span<const Word> words);

/// The checksum is of the entries, so other line ends, blank lines or a byte order mark pass.
std::vector<Word> read_vocabulary(const std::filesystem::path& folder, std::int64_t word_count,
                                  const std::string& expected_checksum);

}  // namespace weft::detail
