#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "weft/core/detail/io/input/text_reader.hpp"

struct csv_parser;  // NOLINT(readability-identifier-naming): it is libcsv's

// CSV, TSV and their kin. A row is a line, or several if a quoted field has line ends in it.
namespace weft::detail {

struct DelimitedOptions {
  /// What lies between fields: one character, " " for any run of spaces and tabs, or a longer text
  /// such as "::", which knows no quotes. If empty, a `sep=` line or the first rows tell.
  std::string delimiter = {};

  std::string comment_marks = {};  ///< A line that starts with one of these is left out.
  std::int64_t skip_lines = 0;     ///< At the top.
  bool has_quotes = true;          ///< If not, a quotation mark is a character like any other.

  /// A DelimitedReader's `next` calls it for each comment that it passes.
  std::function<void(std::string_view text, std::int64_t line)> on_comment = nullptr;
};

/// A delimiter as users type it: also "tab", "\\t", "space", "comma" or "semicolon".
std::string delimiter_named(std::string_view name);

/// For messages, such as "tabs" or "'::'".
std::string name_of_delimiter(std::string_view delimiter);

/// Cuts lines into fields, which lose the blanks around them unless they are quoted. Quoting is
/// libcsv's work. A quotation mark that does not open a field is an ordinary character.
class RowSplitter {
 public:
  static constexpr std::size_t max_row_bytes = 16 << 20;

  enum class Outcome {
    row,
    nothing,  ///< A comment, or a row with only empty fields.
    open,     ///< A quoted field goes on in the next line.
    broken,   ///< Misplaced quotation marks, or too long a row. The next line starts afresh.
  };

  /// `options.delimiter` must not be empty.
  explicit RowSplitter(DelimitedOptions options);

  /// `line` has no line end.
  Outcome add_line(std::string_view line);

  /// Of the last row, without the empty ones at its end. Valid while its last line is, and until
  /// the next is added.
  [[nodiscard]] std::span<const std::string_view> fields() const { return fields_; }

  /// The number of fields with those empty ones.
  [[nodiscard]] std::size_t width() const { return width_; }

  [[nodiscard]] bool is_open() const { return is_open_; }

 private:
  bool split_plainly(std::string_view line);
  Outcome split_quoted(std::string_view line);
  Outcome end_row();

  DelimitedOptions options_;
  std::shared_ptr<csv_parser> parser_;
  std::string unquoted_;
  std::vector<std::size_t> ends_;  // of the fields in `unquoted_`
  std::vector<std::string_view> fields_;
  std::size_t width_ = 0;
  std::size_t row_bytes_ = 0;
  bool is_open_ = false;
};

/// Reads a file or a pipe once, row by row, in all the forms that a TextReader knows. Blank rows
/// and comments are left out. A header or a title is a row like any other: `head` helps to tell.
/// Faults are `input` Errors that name the file and the line. UTF-8 is not checked.
class DelimitedReader {
 public:
  struct Row {
    std::vector<std::string> fields;
    std::size_t width = 0;
    std::int64_t line = 0;
  };

  /// Looks at the first rows, and refuses them if they fit two delimiters equally well.
  explicit DelimitedReader(const std::filesystem::path& path, DelimitedOptions options = {});

  /// With the delimiter that was found.
  [[nodiscard]] const DelimitedOptions& options() const { return options_; }

  /// The rows of the first 1,000 lines, or of the first MiB, which `next` still gives.
  [[nodiscard]] const std::vector<Row>& head() const { return head_; }

  /// Where the first of those starts that has misplaced quotation marks, and so is not in `head`.
  [[nodiscard]] std::int64_t first_broken_line() const { return first_broken_line_; }

  /// Moves to the next row. False at the end.
  bool next();

  /// As RowSplitter has them; valid until the next call of `next`.
  [[nodiscard]] std::span<const std::string_view> fields() const { return splitter_->fields(); }
  [[nodiscard]] std::size_t width() const { return splitter_->width(); }

  /// On which the row starts, counted from 1.
  [[nodiscard]] std::int64_t line() const { return row_line_; }

  /// Of the file as it is stored, for progress.
  [[nodiscard]] std::int64_t bytes_read() const { return text_.bytes_read(); }

 private:
  bool next_line(std::string_view& line);
  bool read_line(std::string_view& line);
  [[nodiscard]] std::vector<Row> rows_ahead(const std::string& delimiter,
                                            std::int64_t* broken_line = nullptr) const;
  [[nodiscard]] std::string find_delimiter() const;

  std::filesystem::path path_;
  DelimitedOptions options_;
  TextReader text_;
  std::string_view unread_;
  std::string joined_;  // a line that lies in several pieces
  std::int64_t lines_read_ = 0;
  std::vector<std::string> ahead_;  // the lines of the head
  std::size_t next_ahead_ = 0;
  std::vector<Row> head_;
  std::int64_t first_broken_line_ = INT64_MAX;
  std::unique_ptr<RowSplitter> splitter_;
  std::int64_t line_ = 0;
  std::int64_t row_line_ = 0;
};

}  // namespace weft::detail
