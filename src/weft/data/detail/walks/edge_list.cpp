#include "weft/data/detail/walks/edge_list.hpp"

#include <algorithm>
#include <utility>

#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/io/stamps.hpp"
#include "weft/core/detail/text/spelling.hpp"
#include "weft/data/detail/reading/opening.hpp"
#include "weft/data/detail/text/splitter.hpp"
#include "weft/data/detail/walks/edge_layout.hpp"
#include "weft/data/detail/walks/matrix_market.hpp"
#include "weft/data/detail/walks/node_names.hpp"

namespace weft::detail {
namespace {

namespace fs = std::filesystem;

constexpr double max_edge_weight = 1e100;  // so that no sum overflows

struct EdgeLine {
  std::string file;
  std::int64_t number = 0;
};

/// A file's first row, which is held back until all others have shown whether it is an edge.
struct FirstRow {
  EdgeLine line;
  EdgeLayout layout;
  std::vector<std::string> fields;
  std::int64_t copies = 0;
  char decimal_mark = 0;  // of the others
};

class EdgeListReader {
 public:
  EdgeListReader(Heartbeat& heartbeat, const WalkOptions& options,
                 std::vector<std::string>& warnings)
      : heartbeat_(heartbeat), options_(options), warnings_(warnings) {}

  void read(const fs::path& path) {
    line_ = {path.string()};
    banner_.clear();
    decimal_mark_ = 0;
    DelimitedReader reader(
        path, {.delimiter = delimiter_named(options_.delimiter),
               .comment_marks = options_.comments.value_or(true) ? "#%" : "",
               .skip_lines = options_.skip_lines,
               .on_comment = [&](auto text, auto number) { take_comment(text, number); }});
    if (!reader.next()) return;
    delimiter_ = reader.options().delimiter;
    bytes_counted_ = 0;
    if (banner_.empty()) {
      read_table(reader);
    } else {
      read_matrix(reader);
    }
  }

  EdgeList finish(const std::string& inputs) {
    // All are judged before any is added, so that the order of the files does not matter.
    std::erase_if(first_rows_, [&](const FirstRow& row) { return !is_edge(row); });
    for (const FirstRow& row : first_rows_) {
      line_ = row.line;
      decimal_mark_ = row.decimal_mark;
      const std::vector<std::string_view> fields(row.fields.begin(), row.fields.end());
      for (std::int64_t copy = 0; copy < row.copies; ++copy) add_edge(fields, row.layout.columns);
    }
    names_.warn_of_variants(warnings_);
    list_.names = names_.as_words(warnings_);
    const auto numbers = static_cast<std::size_t>(std::ranges::count_if(list_.names, is_number));
    const std::size_t others = list_.names.size() - numbers;
    if (others > 0 && others <= 3 && numbers > 2 * others) {
      warnings_.push_back(fmt::format(
          "nearly all nodes have numbers for names, but one is called '{:.80}'; if that stands for "
          "a missing value, remove its lines",
          *std::ranges::find_if_not(list_.names, is_number)));
    }
    if (doubtful_comment_ && (numbers == 0 || others > 0)) {
      bad_input(
          "'{}' line {} may be a comment, or an edge from a node whose name starts with # or %; "
          "say which, with the option comments or no-comments",
          doubtful_comment_->file, doubtful_comment_->number);
    }
    if (list_.edges.empty()) {
      bad_input("there are no edges{} in {}; give two nodes on each line",
                zero_weights_ > 0 ? " with a weight above 0" : "", inputs);
    }
    if (zero_weights_ > 0) {
      warnings_.push_back(fmt::format(
          "edges with the weight 0 ({} in all) are never taken; their nodes stay", zero_weights_));
    }
    return std::move(list_);
  }

 private:
  static bool is_number(std::string_view text) { return weight_spelt(text).has_value(); }

  /// "# text" is plainly one, but "#text" may be a name.
  void take_comment(std::string_view text, std::int64_t number) {
    if (is_matrix_market_banner(text)) banner_ = text;
    if (options_.comments || doubtful_comment_ || !banner_.empty() || text.size() < 2) return;
    if (std::string_view(" \t#%-=*!").find(text[1]) == std::string_view::npos)
      doubtful_comment_ = EdgeLine{line_.file, number};
  }

  bool next_row(DelimitedReader& reader) {
    if (reader.bytes_read() > bytes_counted_ || ++rows_ % 4096 == 0)
      heartbeat_.advance(reader.bytes_read() - std::exchange(bytes_counted_, reader.bytes_read()));
    const bool has_row = reader.next();
    line_.number = reader.line();
    return has_row;
  }

  void read_table(DelimitedReader& reader) {
    std::vector<DelimitedReader::Row> head = reader.head();
    if (head.empty())  // it has only comments
      head.push_back(
          {{reader.fields().begin(), reader.fields().end()}, reader.width(), reader.line()});
    const EdgeLayout layout = find_edge_layout(line_.file, head, options_, warnings_);
    for (std::size_t row = 0; row < layout.title_rows; ++row) next_row(reader);
    line_.number = reader.line();
    FirstRow& first =
        first_rows_.emplace_back(FirstRow{line_, layout, head[layout.title_rows].fields, 1});
    require_fields(reader.fields(), std::max(layout.columns[0], layout.columns[1]) + 1);
    require_plain_delimiter(head.back());
    const bool has_header = layout.first == EdgeLayout::First::header ||
                            layout.first == EdgeLayout::First::likely_header;
    const auto is_repeat = [&](std::string_view field, std::string_view of_first) {
      return field == of_first || (has_header && field.size() == of_first.size() &&
                                   lower_case(field) == lower_case(of_first));
    };
    while (next_row(reader)) {
      if (std::ranges::equal(reader.fields(), first.fields, is_repeat)) {
        ++first.copies;  // as the header is, in files that were joined
        continue;
      }
      const std::size_t count = fields_before_attributes(reader.fields());
      const bool is_as_wide = count <= layout.most_fields && reader.width() >= layout.least_fields;
      if (!is_as_wide && options_.columns.empty()) {
        bad_input(
            "'{}' line {} has {} field{} between {}, and line {} has {}; give one edge on each "
            "line, "
            "and quote names with such marks in them. For a title, use skip-lines; if the fields "
            "that differ do not matter, give the columns",
            line_.file, line_.number, count, count == 1 ? "" : "s", name_of_delimiter(delimiter_),
            first.line.number, layout.least_fields);
      }
      add_edge(reader.fields(), layout.columns);
    }
    first.decimal_mark = decimal_mark_;
  }

  /// "1 2 0,5" is an edge and its weight, far sooner than two nodes.
  void require_plain_delimiter(const DelimitedReader::Row& row) const {
    const std::string& name = row.fields[0];
    if (!options_.delimiter.empty() || delimiter_ != "," || name.find(' ') == std::string::npos ||
        name.find_first_not_of("0123456789 ") != std::string::npos)
      return;
    bad_input(
        "'{}' line {} may have its fields between spaces or between commas; name the delimiter",
        line_.file, row.line);
  }

  void require_index(std::string_view text, std::int64_t size) const {
    const double index = weight_spelt(text).value_or(0);
    if (index >= 1 && index <= static_cast<double>(size)) return;
    bad_input("'{}' line {} has the index '{:.80}', and its sizes allow 1 to {}; mend either",
              line_.file, line_.number, text, size);
  }

  void read_matrix(DelimitedReader& reader) {
    const MatrixMarket matrix = read_matrix_market(line_.file, banner_, reader.fields());
    std::vector<std::size_t> columns{0, 1};
    if (options_.weighted) columns.push_back(2);
    std::int64_t entries = 0;
    for (; next_row(reader); ++entries) {
      const std::span<const std::string_view> fields = reader.fields();
      add_edge(fields, columns);
      for (const std::string_view index : fields.first(2)) require_index(index, matrix.size);
      if (entries == 0 && fields.size() > columns.size()) {
        warnings_.push_back(
            fmt::format("the values of '{}' are ignored; to use them, add weighted", line_.file));
      }
      if (!matrix.is_symmetric || !options_.directed || fields[0] == fields[1]) continue;
      std::swap(columns[0], columns[1]);
      add_edge(fields, columns);
    }
    if (entries != matrix.entries) {
      bad_input("'{}' has {} entries, and its sizes say {}; check that the file is whole",
                line_.file, entries, matrix.entries);
    }
  }

  void require_fields(std::span<const std::string_view> fields, std::size_t count) const {
    if (fields.size() >= count) return;
    bad_input(
        "'{}' line {} has no field {} after '{:.80}'; give one edge of two nodes{} on each line, "
        "or another "
        "delimiter than {}",
        line_.file, line_.number, count, fields.back(), options_.weighted ? " and a weight" : "",
        name_of_delimiter(delimiter_));
  }

  void add_edge(std::span<const std::string_view> fields, const std::vector<std::size_t>& columns) {
    require_fields(fields, std::ranges::max(columns) + 1);
    const EdgeList::Edge edge{node_named(fields[columns[0]]), node_named(fields[columns[1]])};
    if (options_.weighted) {
      const double weight = weight_of(fields[columns[2]]);
      if (weight == 0) {
        ++zero_weights_;
        return;
      }
      list_.weights.push_back(weight);
    }
    list_.edges.push_back(edge);
  }

  double weight_of(std::string_view text) {
    const double weight = weight_spelt(text).value_or(-1);
    if (const std::size_t mark = text.find_first_of(".,"); mark != std::string_view::npos) {
      const char earlier = std::exchange(decimal_mark_, text[mark]);
      if (earlier != 0 && earlier != decimal_mark_) {
        bad_input(
            "'{}' line {} has the weight '{:.80}', and an earlier one has '{}' in it; use one kind "
            "of decimal mark, and none between thousands",
            line_.file, line_.number, text, earlier);
      }
    }
    if (weight >= 0 && weight <= max_edge_weight) return weight;
    bad_input(
        "'{}' line {} has the weight '{:.80}'; give a number from 0 to 1e100, with a decimal point "
        "and no marks between thousands",
        line_.file, line_.number, text);
  }

  std::uint32_t node_named(std::string_view name) {
    const std::int32_t number = names_.number_of(name);
    if (number >= 0) return static_cast<std::uint32_t>(number);
    bad_input(
        "'{}' line {} has a node named '{:.80}'; a name must have 1 to {} bytes of UTF-8, not all "
        "blank. If the file has another encoding, convert it with iconv",
        line_.file, line_.number, name, max_token_bytes);
  }

  bool is_edge(const FirstRow& row) {
    using enum EdgeLayout::First;
    const EdgeLayout::First kind = row.layout.first;
    if (kind == header || kind == edge) return kind == edge;
    const std::string& source = row.fields[row.layout.columns[0]];
    const std::string& target = row.fields[row.layout.columns[1]];
    const bool has_a_node = names_.has(source) || names_.has(target);
    if (kind == likely_header && !has_a_node) return false;
    const std::string line = fmt::format("'{}' line {} has '{:.80}' and '{:.80}'", row.line.file,
                                         row.line.number, source, target);
    if (kind == likely_header || !has_a_node) {
      bad_input(
          "{}, which may be the names of columns or of nodes; say which, with the option header or "
          "no-header",
          line);
    }
    if (!names_.has(source) || !names_.has(target)) {
      warnings_.push_back(line +
                          ", and is read as an edge, since another line has one of them; to settle "
                          "it, give the option header or no-header");
    }
    return true;
  }

  Heartbeat& heartbeat_;
  const WalkOptions& options_;
  std::vector<std::string>& warnings_;
  NodeNames names_;
  EdgeList list_;
  std::vector<FirstRow> first_rows_;
  std::optional<EdgeLine> doubtful_comment_;
  std::int64_t zero_weights_ = 0;
  std::int64_t rows_ = 0;

  // Of the file that is being read.
  EdgeLine line_;
  std::string delimiter_;
  std::string banner_;
  char decimal_mark_ = 0;
  std::int64_t bytes_counted_ = 0;
};

}  // namespace

EdgeList read_edge_lists(Heartbeat& heartbeat, const std::vector<fs::path>& paths,
                         const WalkOptions& options, std::vector<std::string>& warnings) {
  if (paths.empty()) bad_input("there is no graph to walk on; name at least one edge list");
  InputWatch watch;
  for (const fs::path& path : paths) {
    if (!path_exists(path)) bad_input("'{}' does not exist; check the path", path.string());
    if (is_folder(path)) bad_input("'{}' is a folder; name the edge lists in it", path.string());
    if (path.extension() == ".parquet")
      bad_input("'{}' is Parquet, and an edge list must be text; save it as CSV", path.string());
    watch.add(path);
  }
  EdgeListReader reader(heartbeat, options, warnings);
  for (const fs::path& path : paths) reader.read(path);
  watch.check();
  return reader.finish(name_for(paths));
}

}  // namespace weft::detail
