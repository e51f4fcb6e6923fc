#include "data/records.hpp"

#include <cmath>
#include <limits>

namespace weft::app {
namespace {

template <class T>
void append_column(const Records& records, const RecordColumn& column,
                   std::vector<std::string>& lines) {
  const std::vector<T> values = records.read<T>(column.name);
  const auto offsets =
      column.is_list ? records.read_offsets(column.name) : std::vector<std::int64_t>();
  const auto text_of = [&](std::size_t at) {
    return std::isfinite(static_cast<double>(values[at])) ? fmt::format("{}", values[at]) : "null";
  };
  const std::string name = Json(column.name).dump(-1, ' ', true);
  for (std::size_t row = 0; row < lines.size(); ++row) {
    std::string& line = lines[row];
    line += (line.empty() ? '{' : ',') + name + ':';
    if (!column.is_list) {
      line += text_of(row);
      continue;
    }
    line += '[';
    for (std::int64_t at = offsets[row]; at < offsets[row + 1]; ++at)
      line += (at > offsets[row] ? "," : "") + text_of(static_cast<std::size_t>(at));
    line += ']';
  }
}

std::string json_lines_of(const Records& records) {
  std::vector<std::string> lines(static_cast<std::size_t>(records.size()));
  for (const RecordColumn& column : records.columns()) {
    if (column.type == ColumnType::i64) append_column<std::int64_t>(records, column, lines);
    if (column.type == ColumnType::f32) append_column<float>(records, column, lines);
    if (column.type == ColumnType::f64) append_column<double>(records, column, lines);
    if (column.type == ColumnType::key) append_column<std::uint64_t>(records, column, lines);
  }
  std::string text;
  for (const std::string& line : lines) text += line + "}\n";
  return text;
}

}  // namespace

void RecordFlags::add_to(Options& options) {
  options.text("columns", "LIST", columns_,
               "pack records with these columns, such as user:key,rating:float,tags:key-list. A "
               "type is int, float, double or key, or a -list of one. NAME=SOURCE:TYPE renames a "
               "column, and the source @1 is a row's first field");
  options.text("fill", "LIST", fills_,
               "records: what stands in for a missing value, as NAME=VALUE,... or one for all");
  options.flag("keep-order", pack_.keep_order, "records: do not shuffle them");
  options.text("delimiter", "TEXT", pack_.delimiter,
               "records: what separates fields, such as ';', tab or space (default: by the first "
               "rows, as for the next three)");
  options.text("list-delimiter", "TEXT", pack_.list_delimiter,
               "records: what separates the values of a list, if not '|'");
  options.text("decimal", "MARK", pack_.decimal, "records: point or comma");
  options.flag("header", has_header_, "records: there is a header; or --no-header");
  options.integer("skip-lines", pack_.skip_lines, 0, std::numeric_limits<std::int32_t>::max(),
                  "records: lines to leave out at the top of each file");
  options.flag("no-quotes", lacks_quotes_, "records: quotation marks are ordinary characters");
}

std::optional<RecordPackOptions> RecordFlags::result(const Options& options) const {
  if (columns_.empty()) {
    for (const char* name : {"fill", "keep-order", "delimiter", "list-delimiter", "decimal",
                             "header", "skip-lines", "no-quotes"}) {
      if (options.was_given(name))
        bad_input("--{} is about records; name their --columns, or leave it out", name);
    }
    return std::nullopt;
  }
  for (const char* name :
       {"tokenizer", "expression", "separator", "no-template", "documents", "format", "field",
        "min-count", "prompt-field", "row-length", "type", "padding"}) {
    if (options.was_given(name)) {
      bad_input("--{} is about tokens, and --columns packs records; leave one out{}", name,
                std::string_view(name) == "separator" ? ", or use --delimiter" : "");
    }
  }
  RecordPackOptions pack = pack_;
  pack.columns = parse_columns(columns_, fills_);
  if (options.was_given("header")) pack.header = has_header_;
  pack.quotes = !lacks_quotes_;
  return pack;
}

void pack_and_report(const Runtime& runtime, const Arguments& inputs, const std::string& folder,
                     RecordPackOptions options, bool wants_json) {
  const Communicator& ranks = runtime.world();
  options.show_progress = true;
  options.should_stop = [&runtime] { return runtime.stop_requested(); };
  const RecordPackReport report =
      pack_records(ranks, {inputs.begin(), inputs.end()}, folder, options);
  for (const std::string& warning : report.warnings) print_warning(ranks, warning);
  wait_for_stdout(runtime);
  print_result(ranks, wants_json
                          ? as_line({{"folder", folder},
                                     {"records", report.records},
                                     {"skipped_lines", report.skipped_lines},
                                     {"reused", report.reused},
                                     {"warnings", report.warnings}})
                          : fmt::format("{} {}: {} record{}\n",
                                        report.reused ? "already packed in" : "packed into", folder,
                                        report.records, report.records == 1 ? "" : "s"));
}

bool is_folder_of_records(const Communicator& ranks, const std::string& path) {
  bool is_so = false;
  ranks.on_first_rank([&] { is_so = holds_records(path); });
  return ranks.any(is_so);
}

Json facts_of_records(const std::string& path, const Records& records) {
  Json columns = Json::object();
  for (const RecordColumn& column : records.columns()) columns[column.name] = column.type_name();
  return {{"path", path},
          {"records", records.size()},
          {"columns", columns},
          {"shuffled", records.is_shuffled()},
          {"fingerprint", records.fingerprint()}};
}

void print_records(const Communicator& ranks, const Records& records) {
  constexpr std::int64_t step = 4096;
  for (std::int64_t first = 0; first < records.size(); first += step) {
    std::string text;
    ranks.on_first_rank([&] {
      text = json_lines_of(records.slice(first, std::min(step, records.size() - first)));
    });
    print_data(ranks, text);
  }
}

}  // namespace weft::app
