#include "weft/data/detail/formats/vocabulary_file.hpp"

#include <algorithm>
#include <charconv>

#include "weft/core/detail/encoding/checksum.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/io/file.hpp"
#include "weft/core/files.hpp"
#include "weft/data/detail/text/splitter.hpp"

namespace weft::detail {
namespace {

std::string as_lines(std::span<const Word> words) {
  std::string text;
  for (const Word& word : words) {
    text += fmt::format("{}\t{}\n", word.text, word.count);
  }
  return text;
}

// Lenient, because the checksum catches whatever this misreads.
std::vector<Word> parse_lines(std::string_view text) {
  std::vector<Word> words;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    if (line.find_first_not_of(" \t") == std::string_view::npos) continue;
    const std::size_t tab = std::min(line.find('\t'), line.size() - 1);
    Word& word = words.emplace_back(Word{std::string(line.substr(0, tab))});
    std::from_chars(line.data() + tab + 1, line.data() + line.size(), word.count);
  }
  return words;
}

}  // namespace

std::string write_vocabulary(const std::filesystem::path& folder, std::span<const Word> words) {
  const std::string text = as_lines(words);
  write_durably(folder / vocabulary_name, text);
  return checksum(text);
}

std::vector<Word> read_vocabulary(const std::filesystem::path& folder, std::int64_t word_count,
                                  const std::string& expected_checksum) {
  constexpr std::int64_t max_line_bytes = max_token_bytes + 64;
  const std::filesystem::path path = folder / vocabulary_name;
  File::open(path, Error::Kind::damaged);  // so that a pipe is not waited for
  std::vector<Word> words = parse_lines(read_text(path, word_count * max_line_bytes));
  if (std::ssize(words) != word_count || checksum(as_lines(words)) != expected_checksum) {
    damaged(
        "'{}' is damaged or was edited: it fails its checksum; copy its folder again, or move "
        "that away and pack again",
        path.string());
  }
  return words;
}

}  // namespace weft::detail
