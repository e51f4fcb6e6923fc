#include "weft/data/detail/walks/edge_layout.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/text/spelling.hpp"

namespace weft::detail {
namespace {

using EdgeRows = std::span<const DelimitedReader::Row>;
using First = EdgeLayout::First;

/// The first whose name is one of these, in any letter case and with any punctuation.
std::optional<std::size_t> column_among(const std::vector<std::string>& header,
                                        std::initializer_list<std::string_view> names) {
  for (std::size_t column = 0; column < header.size(); ++column) {
    std::string name = lower_case(header[column]);
    std::erase_if(name, [](char byte) { return byte == '_' || byte == ' ' || byte == ':'; });
    if (name.ends_with("id")) name.resize(name.size() - 2);
    if (name.ends_with("node")) name.resize(name.size() - 4);
    if (std::ranges::count(names, name) > 0) return column;
  }
  return std::nullopt;
}

/// Those of the source and the target, or none.
std::vector<std::size_t> usual_columns(const std::vector<std::string>& header) {
  const auto source = column_among(header, {"source", "src", "from", "start", "origin", "head"});
  const auto target =
      column_among(header, {"target", "dst", "dest", "destination", "to", "end", "tail"});
  if (!source || !target) return {};
  return {*source, *target};
}

std::size_t field_count(const DelimitedReader::Row& row) {
  return fields_before_attributes(
      std::vector<std::string_view>(row.fields.begin(), row.fields.end()));
}

/// A title has a few rows of one field, or else stands above a header of another width.
std::size_t count_title_rows(EdgeRows rows) {
  rows = rows.first(std::min<std::size_t>(rows.size(), 10));
  std::size_t count = 0;
  while (count < rows.size() && rows[count].fields.size() == 1) ++count;
  if (count == rows.size()) return 0;
  for (std::size_t at = count; at < rows.size(); ++at) {
    const auto is_as_wide = [&](const auto& row) {
      return field_count(row) == field_count(rows[at]);
    };
    if (usual_columns(rows[at].fields).empty()) continue;
    return std::ranges::none_of(rows.first(at), is_as_wide) ? at : count;
  }
  return count;
}

/// A header has text above a column of numbers, and an edge a number among others.
First judge_by_numbers(EdgeRows rows) {
  bool has_label = false;
  bool has_value = false;
  for (std::size_t column = 0; column < field_count(rows[0]); ++column) {
    const auto has_number = [&](const DelimitedReader::Row& row) {
      return column < row.fields.size() && weight_spelt(row.fields[column]);
    };
    const auto numbers = std::ranges::count_if(rows.subspan(1), has_number);
    // Files that were joined repeat their header.
    const auto others =
        std::ssize(rows) - std::ranges::count(rows, rows[0].fields, &DelimitedReader::Row::fields);
    if (has_number(rows[0])) {
      has_value = has_value || numbers > 0 || others == 0;
    } else {
      has_label = has_label || (numbers > 0 && numbers == others);
    }
  }
  if (has_label == has_value) return First::unknown;
  return has_label ? First::likely_header : First::edge;
}

class LayoutFinder {
 public:
  LayoutFinder(const std::string& file, EdgeRows rows, const WalkOptions& options)
      : file_(file), options_(options) {
    layout_.title_rows = count_title_rows(rows);
    rows_ = rows.subspan(layout_.title_rows);
    layout_.least_fields = field_count(rows_[0]);
    layout_.most_fields = layout_.least_fields + rows_[0].width - names().size();
  }

  EdgeLayout find(std::vector<std::string>& warnings) {
    if (layout_.title_rows > 0) {
      warnings.push_back(fmt::format("what is above line {} of '{}' is no edge, and is left out",
                                     rows_[0].line, file_));
    }
    if (names()[0].find(" {") != std::string::npos && names().back().ends_with('}')) {
      bad_input("'{}' line {} seems to end with attributes in braces; give the delimiter, space",
                file_, rows_[0].line);
    }
    if (options_.header.value_or(true)) layout_.columns = usual_columns(names());
    const bool has_usual_names = !layout_.columns.empty();
    layout_.first = has_usual_names ? First::likely_header : judge_by_numbers(rows_);
    if (has_index()) layout_.first = First::header;
    if (options_.header) layout_.first = *options_.header ? First::header : First::edge;

    if (!options_.columns.empty()) {
      take_given_columns();
      return layout_;
    }
    std::size_t start = has_index() ? 1 : 0;
    while (is_empty(start)) ++start;
    if (!has_usual_names) layout_.columns = {start, start + 1};
    if (options_.weighted) layout_.columns.push_back(weight_column(start));
    check_other_columns(start, has_usual_names, warnings);
    return layout_;
  }

 private:
  [[nodiscard]] const std::vector<std::string>& names() const { return rows_[0].fields; }

  [[nodiscard]] bool is_empty(std::size_t column) const {
    return std::ranges::all_of(rows_, [&](const DelimitedReader::Row& row) {
      return column < row.fields.size() && row.fields[column].empty();
    });
  }

  /// pandas leaves the column of its index without a name, and numbers others that have none.
  [[nodiscard]] bool has_index() const {
    if (names().size() < 3 || !names()[0].empty() || is_empty(0)) return false;
    return options_.header.value_or((names()[1] == "0" && names()[2] == "1") ||
                                    (judge_by_numbers(rows_) == First::likely_header &&
                                     !weight_spelt(names()[1]) && rows_[1].fields[0] == "0"));
  }

  [[nodiscard]] bool is_used(std::size_t column) const {
    return std::ranges::count(layout_.columns, column) > 0;
  }

  void take_given_columns() {
    layout_.columns.clear();
    for (const std::string& given : options_.columns) {
      const std::size_t column = column_given_as(without_blanks(given));
      if (is_used(column)) bad_input("columns has '{}' twice; name different ones", given);
      layout_.columns.push_back(column);
    }
  }

  std::size_t column_given_as(std::string_view given) {
    const std::string_view digits = given.substr(given.starts_with('@') ? 1 : 0);
    std::size_t number = 0;
    if (std::from_chars(digits.data(), digits.data() + digits.size(), number).ptr ==
        digits.data() + digits.size()) {
      if (number >= 1 && number <= layout_.most_fields) return number - 1;
      bad_input("'{}' has no column '{}'; use 1 to {}", file_, given, layout_.most_fields);
    }
    if (!options_.header.value_or(true))
      bad_input("without a header there is no column '{}'; give its number, from 1", given);
    auto found = std::ranges::find(names(), given);
    if (found == names().end()) found = std::ranges::find(names(), lower_case(given), lower_case);
    if (found == names().end()) {
      bad_input("'{}' line {} names no column '{}'; {}", file_, rows_[0].line, given,
                suggestion(given, names()));
    }
    layout_.first = First::header;
    return static_cast<std::size_t>(found - names().begin());
  }

  /// The one that is named so, or else the first that is left.
  [[nodiscard]] std::size_t weight_column(std::size_t start) const {
    const auto named = column_among(names(), {"weight", "weights"});
    if (named && !is_used(*named) && layout_.first != First::edge) return *named;
    std::size_t column = start;
    while (is_used(column)) ++column;
    if (column >= layout_.most_fields) {
      bad_input(
          "'{}' line {} has no third field with a plain number; add weights, or leave out weighted",
          file_, rows_[0].line);
    }
    if (column != start + 2 && layout_.least_fields > start + 3) {
      bad_input("no column of '{}' is named weight; give the columns of both nodes and the weight",
                file_);
    }
    return column;
  }

  /// Numbers after the nodes are weights or times. Text might be a node, as in a triple.
  void check_other_columns(std::size_t start, bool has_usual_names,
                           std::vector<std::string>& warnings) const {
    const DelimitedReader::Row& row = rows_[rows_.size() > 1 ? 1 : 0];
    if (field_count(row) != layout_.least_fields && !has_usual_names) return;  // refused later
    bool has_unused = field_count(row) < row.fields.size() && row.fields.back() != "{}";
    for (std::size_t column = start; column < field_count(row); ++column) {
      if (is_used(column) || row.fields[column].empty()) continue;
      has_unused = true;
      if (has_usual_names || weight_spelt(row.fields[column])) continue;
      bad_input(
          "'{}' line {} has {} fields, and '{:.80}' may be a node too; give the columns, such as "
          "1,2. If names have blanks in them, separate the fields with tabs or commas",
          file_, row.line, field_count(row), row.fields[column]);
    }
    if (!has_unused || (has_usual_names && options_.weighted && column_among(names(), {"weight"})))
      return;
    warnings.push_back(fmt::format(
        "the nodes of '{}' are read from columns {} and {}, and {}, give the columns", file_,
        layout_.columns[0] + 1, layout_.columns[1] + 1,
        options_.weighted
            ? fmt::format("the weights from column {}; for others", layout_.columns[2] + 1)
            : "the rest is ignored; to use weights, add weighted, and to settle it"));
  }

  const std::string& file_;
  const WalkOptions& options_;
  EdgeRows rows_;  // from the first on
  EdgeLayout layout_;
};

}  // namespace

std::optional<double> weight_spelt(std::string_view text) {
  std::string with_point;
  if (const std::size_t comma = text.find(','); comma != std::string_view::npos) {
    if (text.size() == comma + 4 && !text.starts_with('0')) return std::nullopt;
    text = with_point.assign(text).replace(comma, 1, ".");
  }
  if (text.starts_with('+')) text.remove_prefix(1);
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  const bool is_whole = error == std::errc() && end == text.data() + text.size();
  return is_whole && std::isfinite(value) ? std::optional(value) : std::nullopt;
}

std::size_t fields_before_attributes(std::span<const std::string_view> fields) {
  const bool has_some = fields.size() > 2 && fields.back().ends_with('}') &&
                        (fields[2] == "{}" || fields[2].starts_with("{'"));
  return has_some ? 2 : fields.size();
}

EdgeLayout find_edge_layout(const std::string& file, EdgeRows rows, const WalkOptions& options,
                            std::vector<std::string>& warnings) {
  return LayoutFinder(file, rows, options).find(warnings);
}

}  // namespace weft::detail
