#include "common/vectors_file.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <cstring>
#include <limits>
#include <system_error>
#include <utility>

#include "common/command.hpp"

namespace weft::app {
namespace {

using namespace std::string_view_literals;

constexpr std::int64_t max_stored_dim = 1 << 16;
constexpr std::size_t telling_bytes = 4096;  // of binary from text
constexpr std::size_t max_word_bytes = 1 << 16;
constexpr std::size_t max_vector_line_bytes = 1 << 22;

bool is_blank(char byte) {
  return byte == ' ' || byte == '\t';
}

template <class Number>
std::optional<Number> number_in(std::string_view field) {
  if (field.starts_with('+')) field.remove_prefix(1);
  Number number{};
  const auto result = std::from_chars(field.begin(), field.end(), number);
  return result.ptr == field.end() && result.ec == std::errc() ? std::optional(number)
                                                               : std::nullopt;
}

/// One that is too small for a float becomes zero, and one that is too large infinite.
std::optional<float> float_in(std::string_view field) {
  if (const auto value = number_in<float>(field)) return value;
  const auto wide = number_in<double>(field);
  if (!wide) return std::nullopt;
  return std::abs(*wide) < 1 ? 0 : std::numeric_limits<float>::infinity();
}

/// Floats soon have a byte that no text has. A file too small for that is told by its first vector.
bool looks_binary(std::string_view start) {
  if (start.starts_with("\xff\xfe") || start.starts_with("\xfe\xff")) return false;  // UTF-16
  start = start.substr(0, telling_bytes);
  const auto is_control = [](unsigned char byte) { return byte < ' ' && std::isspace(byte) == 0; };
  if (std::ranges::any_of(start, is_control)) return true;
  const std::size_t header_end = start.find('\n');
  if (start.size() == telling_bytes || header_end == std::string_view::npos ||
      start.find_first_not_of("0123456789 ") < header_end)
    return false;
  std::string_view line =
      start.substr(std::min(start.find_first_not_of('\n', header_end), start.size()));
  line = line.substr(0, line.find('\n'));
  line = line.substr(0, line.find_last_not_of(" \t\r") + 1);
  const std::string_view last = line.substr(line.find_last_of(" \t") + 1);
  return !float_in(last) && last.find_first_not_of("0123456789+-.,eE") != std::string_view::npos;
}

void refuse_other_models(const std::filesystem::path& path, std::string_view start) {
  const auto refuse_if = [&](bool matches, const char* what, const char* remedy) {
    if (matches) bad_input("'{}' is {}, and no word2vec file; {}", path.string(), what, remedy);
  };
  refuse_if(start.starts_with("\xba\x16\x4f\x2f"sv), "a model of fastText's",
            "give the .vec file that goes with it");
  refuse_if(start.starts_with("\x80"sv), "a pickle, as from gensim's save",
            "write one with save_word2vec_format");
  refuse_if(start.starts_with("\x93NUMPY"sv) || path.extension() == ".safetensors",
            "a matrix without words", "give the run, or its vectors as word2vec binary or text");
}

}  // namespace

std::string without_blanks(std::string word) {
  std::ranges::replace_if(
      word, [](unsigned char byte) { return byte <= ' '; }, '_');
  return word;
}

std::string vectors_header(std::int64_t words, std::int64_t dim) {
  return fmt::format("{} {}\n", words, dim);
}

void append_vector(std::string& bytes, std::string_view word, std::span<const float> values) {
  bytes += word;
  bytes += ' ';
  bytes.append(reinterpret_cast<const char*>(values.data()), values.size_bytes());
  bytes += '\n';
}

void append_vector_as_text(std::string& text, std::string_view word,
                           std::span<const float> values) {
  text += word;
  std::array<char, 32> digits{' '};
  for (const float value : values) {
    text.append(digits.data(),
                std::to_chars(digits.data() + 1, digits.data() + digits.size(), value).ptr);
  }
  text += '\n';
}

VectorsReader::VectorsReader(const std::filesystem::path& path) : path_(path) {
  if (std::error_code ignored; std::filesystem::is_other(path, ignored))
    bad_input("'{}' is a pipe or a device, and vectors are read twice; give a file", path.string());
  file_.emplace(path, FileReader::Mode::bytes);
  refuse_other_models(path, peek(8));
  is_text_ = !looks_binary(peek(telling_bytes));
  if (is_text_) {
    buffer_.clear();
    file_.emplace(path, FileReader::Mode::text);
  }
  read_header();
}

void VectorsReader::read_header() {
  std::int64_t dim = 0;
  if (next_line() && fields_.size() == 2 && number_in<std::int64_t>(fields_[0]) &&
      number_in<std::int64_t>(fields_[1])) {
    words_ = number_in<std::int64_t>(fields_[0]);
    dim = *number_in<std::int64_t>(fields_[1]);
  } else if (is_text_ && !fields_.empty() &&
             std::all_of(fields_.begin() + 1, fields_.end(), float_in)) {
    line_is_pending_ = true;
    dim = std::ssize(fields_) - 1;
  }
  if (words_.value_or(0) < 0 || dim < 1 || dim > max_stored_dim) {
    bad_input(
        "'{}' is not a word2vec binary file, nor vectors as text: it must start with the number of "
        "words and a dimension of at most {}, or with a word and its numbers, which have blanks "
        "between them and points for decimals",
        path_.string(), max_stored_dim);
  }
  values_.resize(static_cast<std::size_t>(dim));
}

bool VectorsReader::next() {
  if (!(is_text_ ? next_text() : next_binary())) return false;
  ++words_read_;
  return true;
}

bool VectorsReader::next_binary() {
  while (peek(1).starts_with('\n')) ++position_;
  if (words_read_ == words_ && peek(1).empty()) return false;
  const std::optional<std::string_view> word = peek_until(' ', max_word_bytes);
  word_ = word.value_or("");
  const std::size_t bytes = word_.size() + 1 + values_.size() * sizeof(float);
  const std::string_view record = peek(bytes);
  if (words_read_ == words_ || !word || record.size() < bytes) {
    throw Error(Error::Kind::damaged,
                fmt::format("'{}' is damaged, or not in word2vec's binary format: it goes wrong "
                            "after {} of {} words. A word with a space in it does that too. If it "
                            "is a run's, 'weft train' writes it anew",
                            path_.string(), words_read_, *words_));
  }
  std::memcpy(values_.data(), &record[word_.size() + 1], values_.size() * sizeof(float));
  position_ += bytes;
  return true;
}

bool VectorsReader::next_text() {
  if (!std::exchange(line_is_pending_, false) && !next_line()) {
    if (words_read_ == words_.value_or(words_read_)) return false;
    bad_input(
        "'{}' has {} words, and its first line says {}; copy it again, or if you changed it, mend "
        "or remove that line",
        path_.string(), words_read_, *words_);
  }
  // Some writers let a word have blanks in it. If it ends with a number, there is no telling.
  const std::ptrdiff_t word_fields = std::ssize(fields_) - std::ssize(values_);
  const auto numbers = fields_.begin() + std::max<std::ptrdiff_t>(word_fields, 1);
  if (word_fields < 1 || (word_fields > 1 && float_in(numbers[-1]))) {
    bad_input(
        "'{}', line {}: '{:.60}' has {} numbers after it, and not {}; mend or remove the line",
        path_.string(), line_, fields_[0], fields_.size() - 1, values_.size());
  }
  word_.assign(fields_[0].begin(), numbers[-1].end());
  std::transform(numbers, fields_.end(), values_.begin(), [&](std::string_view field) {
    if (const std::optional<float> value = float_in(field)) return *value;
    bad_input("'{}', line {}: '{:.60}' is not a number, with a point for decimals; mend the line",
              path_.string(), line_, field);
  });
  return true;
}

bool VectorsReader::next_line() {
  for (fields_.clear(); fields_.empty() && !peek(1).empty();) {
    ++line_;
    const std::optional<std::string_view> line = peek_until('\n', max_vector_line_bytes);
    if (!line) {
      bad_input("'{}', line {}: it has over 4 MiB; check that this is a file of vectors",
                path_.string(), line_);
    }
    position_ = std::min(position_ + line->size() + 1, buffer_.size());
    for (const auto* end = line->begin(); end != line->end();) {
      const auto* const start = std::find_if_not(end, line->end(), is_blank);
      end = std::find_if(start, line->end(), is_blank);
      if (start != end) fields_.emplace_back(start, end);
    }
  }
  return !fields_.empty();
}

std::string_view VectorsReader::peek(std::size_t bytes) {
  while (buffer_.size() - position_ < bytes) {
    const std::string_view piece = file_->next();
    if (piece.empty()) break;
    buffer_.erase(0, std::exchange(position_, 0)).append(piece);
  }
  return std::string_view(buffer_).substr(position_);
}

std::optional<std::string_view> VectorsReader::peek_until(char end, std::size_t limit) {
  for (std::size_t searched = 0; searched <= limit;) {
    const std::string_view rest = peek(searched + 1);
    const std::size_t found = rest.size() == searched ? searched : rest.find(end, searched);
    if (found <= limit) return rest.substr(0, found);
    searched = std::min(rest.size(), limit + 1);
  }
  return std::nullopt;
}

}  // namespace weft::app
