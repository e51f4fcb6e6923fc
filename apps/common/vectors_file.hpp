#pragma once

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// word2vec's binary format: the line "WORDS DIM", then for each word its text, a space, DIM
// little-endian floats and a newline, which some writers leave out.
namespace weft::app {

inline constexpr std::string_view vectors_file_name = "vectors.bin";

std::string vectors_header(std::int64_t words, std::int64_t dim);
void append_vector(std::string& bytes, std::string_view word, std::span<const float> values);

/// Reads one word at a time, so that a file of any size fits in memory.
class VectorsReader {
 public:
  explicit VectorsReader(const std::filesystem::path& path);

  /// Moves to the next word; false after the last.
  bool next();

  [[nodiscard]] const std::string& word() const { return word_; }
  [[nodiscard]] const std::vector<float>& values() const { return values_; }

 private:
  /// Reads up to and over `end`. False if that does not come within `limit` bytes.
  bool read_until(char end, std::size_t limit, std::string& text);

  std::filesystem::path path_;
  std::ifstream file_;
  std::int64_t words_ = 0;
  std::int64_t words_read_ = 0;
  std::string word_;
  std::vector<float> values_;
};

}  // namespace weft::app
