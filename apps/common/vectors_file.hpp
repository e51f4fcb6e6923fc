#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "weft/core/files.hpp"

// word2vec's formats: the line "WORDS DIM", then for each word its text, a space, DIM numbers and a
// newline. In the binary one they are little-endian floats, and some writers leave the newline out.
// In text they have blanks between them, and GloVe leaves out the first line.
namespace weft::app {

inline constexpr std::string_view vectors_file_name = "vectors.bin";

/// With '_' for each blank or control character, which these formats cannot hold in a word.
std::string without_blanks(std::string word);

std::string vectors_header(std::int64_t words, std::int64_t dim);
void append_vector(std::string& bytes, std::string_view word, std::span<const float> values);

/// With the fewest digits that give the same floats again.
void append_vector_as_text(std::string& text, std::string_view word, std::span<const float> values);

/// Reads one word at a time, so that a file of any size fits in memory. It tells the format by the
/// contents, which may be compressed. Local.
class VectorsReader {
 public:
  explicit VectorsReader(const std::filesystem::path& path);

  /// Moves to the next word; false after the last.
  bool next();

  [[nodiscard]] const std::string& word() const { return word_; }
  [[nodiscard]] const std::vector<float>& values() const { return values_; }

 private:
  void read_header();
  bool next_binary();
  bool next_text();

  /// Moves to the next line that is not blank, and cuts it into `fields_`.
  bool next_line();

  /// What is left of the file, or at least `bytes` of it.
  std::string_view peek(std::size_t bytes);

  /// What comes before `end`, or all that is left; nothing if that is over `limit` bytes.
  std::optional<std::string_view> peek_until(char end, std::size_t limit);

  std::filesystem::path path_;
  std::optional<FileReader> file_;
  std::string buffer_;
  std::size_t position_ = 0;
  bool is_text_ = false;
  bool line_is_pending_ = false;
  std::int64_t line_ = 0;
  std::vector<std::string_view> fields_;
  std::optional<std::int64_t> words_;  // as the header says
  std::int64_t words_read_ = 0;
  std::string word_;
  std::vector<float> values_;
};

}  // namespace weft::app
