#include "weft/data/detail/records/packing/table_layout.hpp"

#include <algorithm>
#include <charconv>
#include <map>

#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/text/join.hpp"
#include "weft/core/detail/text/spelling.hpp"
#include "weft/data/detail/records/packing/list_text.hpp"

namespace weft::detail {
namespace {

using TableRow = DelimitedReader::Row;

/// How far down a header may be.
constexpr std::size_t most_titles = 50;

bool has_number(const TableRow& row) {
  return std::ranges::any_of(row.fields, is_number_text);
}

std::string_view field_at(const TableRow& row, std::size_t position) {
  return position < row.fields.size() ? std::string_view(row.fields[position]) : "";
}

/// The fields with this name. If none has it exactly, letter case does not count; and then neither
/// does a type after it, as in "rating:float".
std::vector<std::size_t> fields_named(const TableRow& row, const std::string& name) {
  std::vector<std::size_t> found;
  for (int leniency = 0; leniency < 3 && found.empty(); ++leniency) {
    const std::string wanted = leniency == 0 ? name : lower_case(name);
    for (std::size_t at = 0; at < row.fields.size(); ++at) {
      std::string_view field = without_blanks(row.fields[at]);
      if (leniency == 2) field = field.substr(0, field.rfind(':'));
      if (field.size() == wanted.size() && (leniency == 0 ? field : lower_case(field)) == wanted)
        found.push_back(at);
    }
  }
  return found;
}

/// Finds the titles, the header, and the field of each column.
class HeaderSearch {
 public:
  HeaderSearch(const std::filesystem::path& path, const RecordPackOptions& options,
               std::span<const TableRow> rows, std::string_view delimiter)
      : file_(path.string()), options_(options), rows_(rows), delimiter_(delimiter) {
    std::map<std::size_t, std::size_t> counts{{0, 0}};
    for (const TableRow& row : rows) {
      if (++counts[row.width] >= counts[width]) width = row.width;
    }
    has_names = find_by_names();
    if (!has_names) find_by_contents();
  }

  /// Of a table whose rows have `fields`.
  [[nodiscard]] std::size_t position_of(std::size_t index, std::size_t fields) const {
    const RecordColumn& column = options_.columns[index];
    const std::optional<std::size_t> position = position_in(source_of(column));
    if (!position && header != nullptr) return position_in_header(source_of(column));
    const bool is_whole_table =
        options_.columns.size() == fields || options_.header == std::optional(false);
    if (!position && (!is_whole_table || std::ranges::any_of(options_.columns, [](const auto& one) {
          return !one.source.empty();
        }))) {
      bad_input(
          "'{0}' has {1} fields in a row, and no header that has '{2}'; name all {1} in order, or "
          "give each column's position, as in {3}=@1:{4}",
          file_, fields, source_of(column), column.name, column.type_name());
    }
    if (position.value_or(index) >= fields) {
      bad_input(
          "'{}' has {} fields in a row, between {}, so none is number {} for '{}'; check the "
          "columns and the delimiter",
          file_, fields, name_of_delimiter(delimiter_), position.value_or(index) + 1, column.name);
    }
    return position.value_or(index);
  }

  std::size_t titles = 0;
  const TableRow* header = nullptr;
  bool has_names = false;  ///< The header has some of those that are wanted.
  std::size_t width = 0;   ///< Of most rows.

 private:
  /// The header is the row that has the most of the names that are wanted.
  bool find_by_names() {
    if (options_.header == std::optional(false)) return false;
    std::ptrdiff_t most = 0;
    for (std::size_t at = 0; at < std::min(rows_.size(), most_titles); ++at) {
      const auto named = std::ranges::count_if(options_.columns, [&](const RecordColumn& column) {
        return !position_in(source_of(column)) &&
               !fields_named(rows_[at], source_of(column)).empty();
      });
      // A title may be one of the names.
      const bool is_wider = named > 0 && header != nullptr && header->fields.size() == 1 &&
                            rows_[at].fields.size() > 1;
      if (named < most || (named == most && !is_wider)) continue;
      most = named;
      titles = at;
      header = &rows_[at];
      if (most == std::ssize(options_.columns) && header->fields.size() > 1) break;
    }
    for (const TableRow& row : rows_.first(titles)) {
      if (row.fields.size() < header->fields.size() || row.fields[0].starts_with('#') ||
          (!has_number(row) && row.width != width))
        continue;
      if (header->fields.size() == 1 && row.fields[0].find(' ') != std::string::npos) continue;
      bad_input(
          "'{}' line {} looks like its header, but line {} like a row of the table; say how many "
          "lines to skip, or that it has no header",
          file_, header->line, row.line);
    }
    return header != nullptr;
  }

  void find_by_contents() {
    const auto is_odd = [&](const TableRow& row) {
      const TableRow& last = rows_.back();
      if (row.fields.size() == 1 && width > 1) return true;
      if (row.width != width && (last.width != width || row.fields.size() != last.fields.size()))
        return true;
      return !options_.header && row.fields[0].starts_with('#') && !last.fields[0].starts_with('#');
    };
    while (titles + 1 < std::min(rows_.size(), most_titles) && is_odd(rows_[titles])) ++titles;
    if (options_.header ? *options_.header : starts_with_header(rows_.subspan(titles))) {
      header = &rows_[titles];
      return;
    }
    // With no header below it, a row may be one of data that lacks some fields.
    const auto may_be_data = [&](const TableRow& row) {
      return !row.fields[0].starts_with('#') && !row.fields[0].starts_with('%') &&
             (has_number(row) ||
              (row.width == width && row.fields[0].find(' ') == std::string::npos));
    };
    titles = static_cast<std::size_t>(std::ranges::find_if(rows_.first(titles), may_be_data) -
                                      rows_.begin());
  }

  /// A header has words where the other rows have numbers, and no numbers.
  [[nodiscard]] bool starts_with_header(std::span<const TableRow> rows) const {
    const TableRow& first = rows[0];
    bool names_numbers = false;
    bool counts_up = first.fields.size() > 2;  // as pandas numbers columns that have no names
    for (std::size_t at = 0; at < first.fields.size(); ++at) {
      const std::string& field = first.fields[at];
      counts_up = counts_up && field == std::to_string(at);
      if (is_number_text(field) || is_missing_number(field) || is_spreadsheet_error(field))
        continue;
      std::size_t numbers = 0;
      std::size_t words = 0;
      for (const TableRow& row : rows.subspan(1)) {
        if (!is_missing_number(field_at(row, at)))
          ++(is_number_text(field_at(row, at)) ? numbers : words);
      }
      names_numbers = names_numbers || numbers > 9 * words;
    }
    if (has_number(first) != names_numbers && !counts_up) return names_numbers;
    bad_input(
        "'{}' line {} may be a header or a row of the table: '{:.200}'; say whether it has a "
        "header, and if so use its names",
        file_, first.line, join_text(first.fields, delimiter_));
  }

  [[nodiscard]] std::size_t position_in_header(const std::string& name) const {
    const std::vector<std::size_t> found = fields_named(*header, name);
    if (found.size() == 1) return found[0];
    if (found.empty()) {
      bad_input(
          "'{}' has no column '{}' in its header on line {}; {:.500} (NAME=SOURCE:TYPE renames "
          "one)",
          file_, name, header->line, suggestion(name, header->fields));
    }
    bad_input("'{}' has the column '{}' twice in its header; name it by its position, @{} or @{}",
              file_, name, found[0] + 1, found[1] + 1);
  }

  std::string file_;
  const RecordPackOptions& options_;
  std::span<const TableRow> rows_;
  std::string_view delimiter_;
};

/// By the numbers that can be read in only one way. If they disagree, the rarer kind is at fault.
DecimalMark decimal_mark_of(const TableLayout& layout, const RecordPackOptions& options,
                            std::span<const TableRow> rows) {
  if (!options.decimal.empty())
    return lower_case(options.decimal) == "comma" ? DecimalMark::comma : DecimalMark::point;
  std::int64_t points = 0;
  std::int64_t commas = 0;
  const auto count = [&](const CellValue& value) {
    const auto [by_point, by_comma] = NumberReadings(std::get<std::string_view>(value));
    if (by_point.has_value() != by_comma.has_value()) ++(by_point ? points : commas);
  };
  for (std::size_t index = 0; index < options.columns.size(); ++index) {
    const RecordColumn& column = options.columns[index];
    const std::string& between = layout.list_delimiters[index];
    if (column.type == ColumnType::key || (column.is_list && between.empty())) continue;
    for (const TableRow& row : rows) {
      const std::string_view field = field_at(row, layout.positions[index]);
      std::vector<CellValue> values{field};
      if (field.starts_with('[')) continue;
      if (column.is_list) split_list(field, between, values);
      std::ranges::for_each(values, count);
    }
  }
  if (points + commas > 0) return commas > points ? DecimalMark::comma : DecimalMark::point;
  return layout.text.delimiter == ";" ? DecimalMark::unknown : DecimalMark::likely_point;
}

/// One column may show a mark that another does not keep to, as pasted coordinates do.
void warn_of_borrowed_marks(TableLayout& layout, const std::filesystem::path& path,
                            const RecordPackOptions& options, std::span<const TableRow> rows) {
  if (layout.decimal != DecimalMark::comma && layout.decimal != DecimalMark::point) return;
  const char thousands = layout.decimal == DecimalMark::comma ? '.' : ',';
  for (std::size_t index = 0; options.decimal.empty() && index < options.columns.size(); ++index) {
    const RecordColumn& column = options.columns[index];
    if (column.is_list || column.type == ColumnType::key || column.type == ColumnType::i64)
      continue;
    std::string_view doubtful;
    const bool shows_mark = std::ranges::any_of(rows, [&](const TableRow& row) {
      const std::string_view field = field_at(row, layout.positions[index]);
      const auto [by_point, by_comma] = NumberReadings(field);
      if (by_point && by_comma && field.find(thousands) != std::string_view::npos) doubtful = field;
      return by_point.has_value() != by_comma.has_value();
    });
    if (shows_mark || doubtful.empty()) continue;
    layout.warnings.push_back(fmt::format(
        "'{}': in '{}', the '{}' of {} is read as a thousands separator, as other columns suggest",
        path.string(), column.name, thousands, doubtful));
  }
}

std::int64_t count_title_lines(const std::filesystem::path& path, const DelimitedReader& reader,
                               const HeaderSearch& search, std::vector<std::string>& warnings) {
  const std::vector<TableRow>& rows = reader.head();
  const std::int64_t first_line = rows[search.titles].line;
  const bool has_broken_title = reader.first_broken_line() < first_line;
  if (has_broken_title && !search.has_names) {
    bad_input(
        "'{}' line {}: a quotation mark is misplaced; quote the whole field and double the marks "
        "within it, or use no-quotes, or say how many lines to skip",
        path.string(), reader.first_broken_line());
  }
  if (search.titles > 0 || has_broken_title) {
    warnings.push_back(fmt::format("'{}': what stands above line {} is taken for a title: '{:.80}'",
                                   path.string(), first_line,
                                   search.titles > 0 ? rows[0].fields[0] : "..."));
  }
  return first_line - 1;
}

/// Of what may be lost although the file can be read.
void warn_of_doubts(TableLayout& layout, const std::filesystem::path& path,
                    const RecordPackOptions& options, const HeaderSearch& search) {
  const auto is_key = [](const RecordColumn& column) { return column.type == ColumnType::key; };
  if (search.header != nullptr && !search.has_names && !options.header &&
      std::ranges::all_of(options.columns, is_key)) {
    layout.warnings.push_back(fmt::format("'{}' line {} is taken for a header: '{:.80}'",
                                          path.string(), search.header->line,
                                          join_text(layout.header, layout.text.delimiter)));
  }
  if (options.delimiter.empty() && layout.text.delimiter == " " && !search.has_names &&
      options.columns.size() < layout.fields) {
    layout.warnings.push_back(
        fmt::format("'{}' is read as {} fields between spaces; if its values have spaces, name "
                    "another delimiter",
                    path.string(), layout.fields));
  }
}

}  // namespace

std::optional<std::size_t> position_in(std::string_view source) {
  if (!source.starts_with('@')) return std::nullopt;
  std::size_t number = 0;
  const char* const end = source.data() + source.size();
  const auto result = std::from_chars(source.data() + 1, end, number);
  if (result.ptr != end || result.ec != std::errc()) return std::nullopt;
  if (number == 0) bad_input("there is no field '{}'; they count from @1", source);
  return number - 1;
}

TableLayout::TableLayout(const std::filesystem::path& path, const RecordPackOptions& options) {
  DelimitedReader reader(path, {.delimiter = delimiter_named(options.delimiter),
                                .skip_lines = options.skip_lines,
                                .has_quotes = options.quotes});
  text = reader.options();
  std::span<const TableRow> rows = reader.head();
  if (rows.empty()) {
    if (reader.next()) {
      bad_input("'{}' has no whole row in its first 1000 lines; say how many lines to skip",
                path.string());
    }
    warnings.push_back(fmt::format("'{}' has no rows", path.string()));
    return;
  }
  const HeaderSearch search(path, options, rows, text.delimiter);
  lines_before_data = count_title_lines(path, reader, search, warnings);
  rows = rows.subspan(search.titles + (search.header != nullptr ? 1 : 0));
  if (search.header != nullptr) {
    header = search.header->fields;
    lines_before_data += 1 + std::ranges::count(join_text(header, ""), '\n');
    fields = header.size();
    width = search.header->width;
  } else {
    width = search.width;
    for (const TableRow& row : rows)
      fields = std::max(fields, row.width == width ? row.fields.size() : 0);
    // Columns at the end may be empty in all of the first rows.
    const bool may_be_wider =
        options.columns.size() <= width &&
        std::ranges::all_of(options.columns, [](const auto& one) { return one.source.empty(); });
    if (may_be_wider) fields = std::max(fields, options.columns.size());
    for (const RecordColumn& column : options.columns)
      fields = std::max(fields, std::min(position_in(column.source).value_or(0) + 1, width));
  }
  for (std::size_t index = 0; index < options.columns.size(); ++index) {
    positions.push_back(search.position_of(index, fields));
    const bool has_bars = std::ranges::any_of(rows, [&](const TableRow& row) {
      const std::string_view field = field_at(row, positions.back());
      return field.find('|') != std::string_view::npos && !field.starts_with('[');
    });
    list_delimiters.push_back(
        options.list_delimiter.empty() && has_bars ? "|" : delimiter_named(options.list_delimiter));
  }
  are_implied = header.empty() && options.columns.front().source.empty();
  decimal = decimal_mark_of(*this, options, rows);
  warn_of_borrowed_marks(*this, path, options, rows);
  warn_of_doubts(*this, path, options, search);
}

}  // namespace weft::detail
