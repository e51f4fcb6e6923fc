#include "common/vectors_file.hpp"

#include <cerrno>
#include <sstream>
#include <system_error>

#include "common/command.hpp"

namespace weft::app {
namespace {

constexpr std::int64_t max_stored_dim = 1 << 16;
constexpr std::size_t max_header_bytes = 64;
constexpr std::size_t max_word_bytes = 1 << 16;

}  // namespace

std::string vectors_header(std::int64_t words, std::int64_t dim) {
  return fmt::format("{} {}\n", words, dim);
}

void append_vector(std::string& bytes, std::string_view word, std::span<const float> values) {
  bytes += word;
  bytes += ' ';
  bytes.append(reinterpret_cast<const char*>(values.data()), values.size_bytes());
  bytes += '\n';
}

VectorsReader::VectorsReader(const std::filesystem::path& path) : path_(path) {
  if (std::error_code ignored; std::filesystem::is_other(path, ignored))
    bad_input("'{}' is a pipe or a device, and vectors are read twice; give a file", path.string());
  file_.open(path, std::ios::binary);
  if (!file_) {
    bad_input("cannot open '{}': {}; check the path", path.string(),
              std::generic_category().message(errno));
  }
  std::string line;
  const bool has_line = read_until('\n', max_header_bytes, line);
  std::istringstream header(line);
  std::int64_t dim = 0;
  if (!has_line || !(header >> words_ >> dim) || words_ < 0 || dim < 1 || dim > max_stored_dim) {
    bad_input(
        "'{}' is not a word2vec binary file: it must start with the number of words and a "
        "dimension of at most {}",
        path.string(), max_stored_dim);
  }
  values_.resize(static_cast<std::size_t>(dim));
}

bool VectorsReader::next() {
  if (file_.peek() == '\n') file_.ignore();
  const bool is_at_end = file_.peek() == std::ifstream::traits_type::eof();
  if (words_read_ == words_ && is_at_end) return false;
  const auto bytes = static_cast<std::streamsize>(values_.size() * sizeof(float));
  if (words_read_ == words_ || !read_until(' ', max_word_bytes, word_) ||
      !file_.read(reinterpret_cast<char*>(values_.data()), bytes)) {
    throw Error(Error::Kind::damaged,
                fmt::format("'{}' is damaged, or not in word2vec's binary format: it goes wrong "
                            "after {} of {} words. If it is a run's, 'weft train' writes it anew",
                            path_.string(), words_read_, words_));
  }
  ++words_read_;
  return true;
}

bool VectorsReader::read_until(char end, std::size_t limit, std::string& text) {
  text.clear();
  for (char byte = 0; text.size() < limit && file_.get(byte); text += byte) {
    if (byte == end) return true;
  }
  return false;
}

}  // namespace weft::app
