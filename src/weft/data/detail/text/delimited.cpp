#include "weft/data/detail/text/delimited.hpp"

#include <csv.h>

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/text/spelling.hpp"

namespace weft::detail {
namespace {

constexpr std::array<std::array<std::string_view, 2>, 4> delimiter_names{
    {{",", "comma"}, {";", "semicolon"}, {"\t", "tab"}, {" ", "space"}}};

std::shared_ptr<csv_parser> new_csv_parser(char delimiter) {
  std::shared_ptr<csv_parser> parser(new csv_parser(), [](csv_parser* used) {
    csv_free(used);
    delete used;
  });
  csv_init(parser.get(), CSV_STRICT);
  csv_set_delim(parser.get(), static_cast<unsigned char>(delimiter));
  csv_set_blk_size(parser.get(), 64 << 10);
  return parser;
}

/// How many rows have the commonest number of fields, of two or more.
std::size_t rows_of_one_width(const std::vector<DelimitedReader::Row>& rows) {
  std::map<std::size_t, std::size_t> counts;
  std::size_t most = 0;
  for (const DelimitedReader::Row& row : rows) {
    if (row.width > 1) most = std::max(most, ++counts[row.width]);
  }
  return most;
}

/// What a spreadsheet's first line `sep=;` names, or nothing.
std::string_view declared_delimiter(std::string_view line) {
  if (line.starts_with('"') && line.ends_with('"')) line = line.substr(1, line.size() - 2);
  return line.size() == 5 && lower_case(line.substr(0, 4)) == "sep=" ? line.substr(4) : "";
}

}  // namespace

std::string delimiter_named(std::string_view name) {
  if (name == "\\t") return "\t";
  for (const auto& [delimiter, word] : delimiter_names) {
    if (lower_case(name) == word) return std::string(delimiter);
  }
  if (name.find_first_of("\"\r\n") != std::string_view::npos)
    bad_input("the delimiter has a quotation mark or a line end; use another, such as , or tab");
  return std::string(name);
}

std::string name_of_delimiter(std::string_view delimiter) {
  for (const auto& [known, word] : delimiter_names) {
    if (delimiter == known) return fmt::format("{}s", word);
  }
  return fmt::format("'{}'", delimiter);
}

RowSplitter::RowSplitter(DelimitedOptions options)
    : options_(std::move(options)), parser_(new_csv_parser(options_.delimiter.at(0))) {
  if (options_.delimiter.size() > 1) options_.has_quotes = false;
}

RowSplitter::Outcome RowSplitter::add_line(std::string_view line) {
  if (is_open_) return split_quoted(line);
  const std::string_view text = without_blanks(line);
  if (text.empty() || options_.comment_marks.find(text[0]) != std::string::npos)
    return Outcome::nothing;
  if (split_plainly(line)) return end_row();
  unquoted_.clear();
  ends_.clear();
  row_bytes_ = 0;
  return split_quoted(line);
}

/// Gives up at a field that opens with a quotation mark.
bool RowSplitter::split_plainly(std::string_view line) {
  const std::string_view delimiter = options_.delimiter;
  const auto is_blank = [](char byte) { return byte == ' ' || byte == '\t'; };
  const bool at_blanks = delimiter == " ";
  fields_.clear();
  for (std::size_t start = 0; start <= line.size();) {
    std::size_t end = start;
    if (at_blanks) {
      while (end < line.size() && !is_blank(line[end])) ++end;
    } else if (delimiter.size() == 1) {
      while (end < line.size() && line[end] != delimiter[0]) ++end;
    } else {
      end = std::min(line.find(delimiter, start), line.size());
    }
    std::string_view field = line.substr(start, end - start);
    if (!field.empty() && (is_blank(field.front()) || is_blank(field.back())))
      field = without_blanks(field);
    if (options_.has_quotes && field.starts_with('"')) return false;
    if (!at_blanks || !field.empty()) fields_.push_back(field);
    start = end + delimiter.size();
  }
  return true;
}

// libcsv gets only the fields that open with a quotation mark, since it would refuse any other.
RowSplitter::Outcome RowSplitter::split_quoted(std::string_view line) {
  const auto on_field = [](void* text, std::size_t bytes, void* splitter) {
    auto& self = *static_cast<RowSplitter*>(splitter);
    if (text != nullptr) self.unquoted_.append(static_cast<const char*>(text), bytes);
    self.ends_.push_back(self.unquoted_.size());
    self.is_open_ = false;
  };
  const bool at_blanks = options_.delimiter == " ";
  std::string text = std::string(line) + '\n';
  if (at_blanks) std::ranges::replace(text, '\t', ' ');
  row_bytes_ += text.size();
  for (std::size_t start = 0, size = 0; start < text.size(); start += size) {
    size = std::min(text.find(options_.delimiter[0], start), line.size()) + 1 - start;
    const std::string_view field = without_blanks(std::string_view(text).substr(start, size - 1));
    is_open_ = is_open_ || field.starts_with('"');
    if (!is_open_) {
      if (!at_blanks || !field.empty()) ends_.push_back(unquoted_.append(field).size());
    } else if (row_bytes_ > max_row_bytes ||
               csv_parse(parser_.get(), &text[start], size, on_field, nullptr, this) != size) {
      parser_ = new_csv_parser(options_.delimiter[0]);
      is_open_ = false;
      return Outcome::broken;
    }
  }
  if (is_open_) return Outcome::open;
  fields_.clear();
  std::size_t start = 0;
  for (const std::size_t end : ends_) {
    fields_.push_back(std::string_view(unquoted_).substr(start, end - start));
    start = end;
  }
  return end_row();
}

RowSplitter::Outcome RowSplitter::end_row() {
  width_ = fields_.size();
  while (!fields_.empty() && fields_.back().empty()) fields_.pop_back();
  return fields_.empty() ? Outcome::nothing : Outcome::row;
}

DelimitedReader::DelimitedReader(const std::filesystem::path& path, DelimitedOptions options)
    : path_(path), options_(std::move(options)), text_(path) {
  std::string_view line;
  while (line_ < options_.skip_lines && read_line(line)) ++line_;
  for (std::size_t bytes = 0; ahead_.size() < 1000 && bytes < 1 << 20 && read_line(line);
       bytes += line.size()) {
    const std::string_view declared = ahead_.empty() ? declared_delimiter(line) : "";
    if (options_.delimiter.empty()) options_.delimiter = declared;
    ahead_.emplace_back(declared.empty() ? line : "");
  }
  if (options_.delimiter.empty()) options_.delimiter = find_delimiter();
  head_ = rows_ahead(options_.delimiter, &first_broken_line_);
  splitter_ = std::make_unique<RowSplitter>(options_);
}

bool DelimitedReader::next() {
  for (std::string_view line; next_line(line);) {
    if (!splitter_->is_open()) row_line_ = line_;
    const RowSplitter::Outcome outcome = splitter_->add_line(line);
    if (outcome == RowSplitter::Outcome::row) return true;
    if (outcome == RowSplitter::Outcome::nothing && options_.on_comment) {
      const std::string_view text = without_blanks(line);
      if (text.find_first_of(options_.comment_marks) == 0) options_.on_comment(text, line_);
    }
    if (outcome == RowSplitter::Outcome::broken) {
      bad_input(
          "'{}' line {}: a quotation mark is misplaced, or not closed within 16 MiB; quote the "
          "whole field, and double the marks within it",
          path_.string(), row_line_);
    }
  }
  if (splitter_->is_open()) {
    bad_input("'{}' line {}: a quotation mark is never closed; check that the file is whole",
              path_.string(), row_line_);
  }
  return false;
}

bool DelimitedReader::next_line(std::string_view& line) {
  ++line_;
  if (next_ahead_ == ahead_.size()) return read_line(line);
  line = ahead_[next_ahead_++];
  return true;
}

bool DelimitedReader::read_line(std::string_view& line) {
  joined_.clear();
  std::size_t end = 0;
  while ((end = unread_.find('\n')) == std::string_view::npos) {
    joined_ += unread_;
    if (joined_.size() > RowSplitter::max_row_bytes) {
      bad_input("'{}' line {} is longer than 16 MiB; give a table with a row on each line",
                path_.string(), lines_read_ + 1);
    }
    unread_ = text_.next();
    if (const std::size_t nul = unread_.find('\0'); nul != std::string_view::npos) {
      bad_input(
          "'{}' is not text: line {} has a NUL. Save it as CSV; if it is UTF-32, or UTF-16 without "
          "a byte order mark, convert it to UTF-8 with iconv",
          path_.string(), lines_read_ + 1 + std::ranges::count(unread_.substr(0, nul), '\n'));
    }
    if (unread_.empty() && joined_.empty()) return false;
    if (unread_.empty()) unread_ = "\n";
  }
  line = joined_.empty() ? unread_.substr(0, end) : joined_.append(unread_.substr(0, end));
  unread_.remove_prefix(end + 1);
  ++lines_read_;
  return true;
}

std::vector<DelimitedReader::Row> DelimitedReader::rows_ahead(const std::string& delimiter,
                                                              std::int64_t* broken_line) const {
  DelimitedOptions options = options_;
  options.delimiter = delimiter;
  RowSplitter splitter(options);
  std::vector<Row> rows;
  std::int64_t line = line_;
  std::int64_t first_line = 0;
  for (const std::string& text : ahead_) {
    ++line;
    if (!splitter.is_open()) first_line = line;
    const RowSplitter::Outcome outcome = splitter.add_line(text);
    if (outcome == RowSplitter::Outcome::broken && broken_line != nullptr)
      *std::exchange(broken_line, nullptr) = first_line;
    if (outcome != RowSplitter::Outcome::row) continue;
    rows.push_back(
        {{splitter.fields().begin(), splitter.fields().end()}, splitter.width(), first_line});
  }
  return rows;
}

/// The one that gives the most rows one width. Tabs are so rare within fields that they
/// win a tie, and spaces so common that they count only if nothing else fits most rows.
std::string DelimitedReader::find_delimiter() const {
  std::string best = ",";
  std::string rival;
  std::size_t most = 0;
  for (const char* delimiter : {"\t", "::", ",", ";", "|"}) {
    const std::size_t fitting = rows_of_one_width(rows_ahead(delimiter));
    if (fitting == most && most > 0 && best != "\t") rival = delimiter;
    if (fitting <= most) continue;
    most = fitting;
    best = delimiter;
    rival.clear();
  }
  const std::size_t by_spaces = rows_of_one_width(rows_ahead(" "));
  if (2 * most <= by_spaces && 2 * by_spaces > rows_ahead(best).size()) return " ";
  if (!rival.empty()) {
    bad_input("the fields of '{}' may be separated by {} or by {}; name the delimiter",
              path_.string(), name_of_delimiter(best), name_of_delimiter(rival));
  }
  return best;
}

}  // namespace weft::detail
