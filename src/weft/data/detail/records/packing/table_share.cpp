#include "weft/data/detail/records/packing/table_share.hpp"

#include "weft/core/detail/arithmetic.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/io/file_writer.hpp"
#include "weft/core/detail/text/join.hpp"
#include "weft/core/detail/text/spelling.hpp"
#include "weft/data/detail/packing/inputs/parquet_file.hpp"
#include "weft/data/detail/records/packing/list_text.hpp"
#include "weft/data/detail/records/packing/record_builder.hpp"
#include "weft/data/detail/records/packing/table_layout.hpp"
#include "weft/data/detail/text/text_share.hpp"

namespace weft::detail {
namespace {

namespace fs = std::filesystem;

/// 16 MiB, unless a test has lowered it.
std::int64_t table_share_bytes() {
  return 64 * piece_bytes();
}

/// A file that is only named as Parquet is damaged, and libparquet says so best.
InputFormat format_of_table(const fs::path& path, std::string_view start) {
  if (start.starts_with("PAR1") || lower_case(path.extension().string()) == ".parquet")
    return InputFormat::parquet;
  TextReader reader(path);
  std::string text;
  for (std::string_view piece; text.size() < 2 && !(piece = reader.next()).empty();) {
    for (const char byte : piece) {
      if (text.size() < 2 && byte != ' ' && byte != '\t' && byte != '\n') text += byte;
    }
  }
  if (text == "[{") {
    bad_input("'{}' is one JSON array; give a line to each record, as jq -c '.[]' does",
              path.string());
  }
  return text == "{\"" || text == "{}" || is_named_json(path) ? InputFormat::json_lines
                                                              : InputFormat::text;
}

bool names_totals(std::string_view field) {
  constexpr std::array words{"total", "totals", "total:", "sum", "grand total"};
  if (field.empty() || field.size() > 11 || field[0] <= '9') return false;
  return std::ranges::count(words, lower_case(field)) > 0;
}

/// Also at a path such as "user.id". Null if there is none.
const Json* member_at(const Json& json, std::string_view path) {
  if (!json.is_object()) return nullptr;
  if (const auto found = json.find(std::string(path)); found != json.end()) return &*found;
  const std::size_t dot = path.find('.');
  if (dot == std::string_view::npos) return nullptr;
  const Json* const outer = member_at(json, path.substr(0, dot));
  return outer != nullptr ? member_at(*outer, path.substr(dot + 1)) : nullptr;
}

class TableShareReader {
 public:
  TableShareReader(const TableShare& share, const fs::path& path, const RecordPackOptions& options,
                   File draft, Heartbeat& heartbeat)
      : path_(path),
        options_(options),
        columns_(options.columns),
        heartbeat_(heartbeat),
        builder_(columns_),
        writer_(std::move(draft)),
        draft_{.share = share, .missing = std::vector<std::int64_t>(columns_.size())} {}

  TableDraft read() {
    try {
      if (draft_.share.format == InputFormat::text) read_delimited();
      if (draft_.share.format == InputFormat::json_lines) read_json_lines();
      if (draft_.share.format == InputFormat::parquet) read_parquet();
    } catch (const BadRow& bad) {
      const bool may_skip = bad.is_skippable && !options_.skip_bad_lines;
      draft_.fault.add(row_line_, fmt::format("{}{}", bad.what(),
                                              may_skip ? ". To leave out all such rows, use "
                                                         "skip-bad-lines"
                                                       : ""));
    }
    writer_.finish();
    draft_.bytes = writer_.position();
    return draft_;
  }

 private:
  /// `build` gives the builder all columns.
  template <class Build>
  void add_record(const Build& build) {
    builder_.start();
    try {
      build();
    } catch (const BadRow& bad) {
      if (!options_.skip_bad_lines || !bad.is_skippable) throw;
      return draft_.skipped.add(row_line_, bad.what());
    }
    const auto bytes = static_cast<std::uint32_t>(builder_.record().size());
    writer_.append(std::as_bytes(std::span(&bytes, 1)));
    writer_.append(builder_.record());
    ++draft_.records;
    for (const std::size_t column : builder_.missing()) ++draft_.missing[column];
    if (!builder_.odd_key().empty()) draft_.odd_keys.add(row_line_, builder_.odd_key());
  }

  /// Returns whether the share reaches the end of the file.
  template <class Take>
  bool for_each_line(const Take& take) {
    const TableShare& share = draft_.share;
    const bool is_last = share.end == TextShare::to_the_end;
    std::string joined;
    const auto refuse = [&](const char* fault) {
      row_line_ = draft_.lines + 1;
      throw BadRow(fault, false);
    };
    const auto take_part = [&](std::string_view part) {
      const bool has_nul = part.find('\0') != std::string_view::npos;
      for (std::size_t end = 0; !part.empty(); part.remove_prefix(std::min(end + 1, part.size()))) {
        end = std::min(part.find('\n'), part.size());
        std::string_view line = part.substr(0, end);
        if (has_nul && line.find('\0') != std::string_view::npos)
          refuse("it has a NUL; if a download or a copy did not finish, repeat it");
        if (!joined.empty() || end == part.size()) line = joined.append(line);
        if (line.size() > RowSplitter::max_row_bytes)
          refuse("it is longer than 16 MiB; shorten it");
        if (end == part.size()) break;
        ++draft_.lines;
        take(line);
        joined.clear();
      }
    };
    TextShare(path_, share.begin, share.end, {"\n"}, [&](std::int64_t bytes) {
      heartbeat_.advance(bytes);
    }).read(take_part);
    if (!joined.empty()) take_part("\n");
    return is_last;
  }

  void read_delimited() {
    const TableLayout layout(path_, options_);
    if (layout.positions.empty()) return;
    builder_ = RecordBuilder(columns_, layout.decimal);
    RowSplitter splitter(layout.text);
    const std::int64_t skipped = draft_.share.begin == 0 ? layout.lines_before_data : 0;
    const bool is_last = for_each_line([&](std::string_view line) {
      if (draft_.lines <= skipped) return;
      if (!splitter.is_open()) row_line_ = draft_.lines;
      const RowSplitter::Outcome outcome = splitter.add_line(line);
      if (outcome == RowSplitter::Outcome::nothing || outcome == RowSplitter::Outcome::open) return;
      add_record([&] {
        if (outcome == RowSplitter::Outcome::row) return add_fields(layout, splitter);
        throw BadRow(
            "a quotation mark is misplaced, or not closed within 16 MiB; quote the whole field and "
            "double the marks within it, or use no-quotes",
            row_line_ == draft_.lines);
      });
    });
    draft_.ends_early = !is_last && (splitter.is_open() || draft_.lines < skipped);
    if (is_last && splitter.is_open()) {
      throw BadRow(
          "a quotation mark is never closed; check that the file is whole, or use no-quotes",
          false);
    }
  }

  void add_fields(const TableLayout& layout, const RowSplitter& row) {
    const std::span<const std::string_view> fields = row.fields();
    // Notes may stand beside a table, but a number there may be the decimals of the one before.
    if (row.width() < layout.fields ||
        (fields.size() > layout.fields &&
         (row.width() > layout.width ||
          (layout.text.delimiter == "," && is_number_text(fields[layout.fields]))))) {
      throw BadRow(fmt::format(
          "it has {} fields between {}, and the table has {}; {}",
          row.width() < layout.fields ? row.width() : fields.size(),
          name_of_delimiter(layout.text.delimiter), layout.fields,
          row.width() < layout.fields
              ? "check that the file is whole, and skip any lines of titles"
              : "quote any field that has the delimiter in it, such as a number with a comma"));
    }
    if (std::ranges::equal(fields, layout.header)) throw BadRow("it repeats the header; remove it");
    for (std::size_t index = 0; index < columns_.size(); ++index) {
      const std::size_t position = layout.positions[index];
      std::string_view field = position < fields.size() ? fields[position] : "";
      // ="007" is how a spreadsheet is told to leave digits alone.
      if (field.size() > 2 && field.starts_with("=\"") && field.ends_with('"'))
        field = field.substr(2, field.size() - 3);
      if (!columns_[index].is_list) {
        values_.assign(1, field);
      } else {
        split_field(field, layout.list_delimiters[index], columns_[index], json_, values_);
      }
      builder_.add(index, values_);
    }
    if (names_totals(fields[0])) draft_.totals.add(row_line_, fields[0]);
  }

  void read_json_lines() {
    for_each_line([&](std::string_view line) {
      row_line_ = draft_.lines;
      if (!without_blanks(line).empty()) add_record([&] { add_members(line); });
    });
  }

  void add_members(std::string_view line) {
    std::vector<std::string> repeated;
    try {
      json_ = parse_json(line, path_, {.max_depth = 64, .warnings = &repeated});
    } catch (const Error&) {
      json_ = nullptr;
    }
    if (!json_.is_object())
      throw BadRow("it is not one whole JSON object, of up to 64 levels; give each a line");
    if (!repeated.empty()) throw BadRow("it has a name twice; keep one");
    const Json absent;
    for (std::size_t index = 0; index < columns_.size(); ++index) {
      const RecordColumn& column = columns_[index];
      const Json* const member = member_at(json_, source_of(column));
      if (member == nullptr && !column.fill && !column.is_list) {
        std::vector<std::string> names;
        for (const auto& item : json_.items()) names.push_back(item.key());
        throw BadRow(
            fmt::format("it has no member '{}', but: {:.300}; name the right one, or give a "
                        "fill for that column",
                        source_of(column), join_text(names, ", ")));
      }
      take_json_values(member != nullptr ? *member : absent, column, values_);
      builder_.add(index, values_);
    }
  }

  void read_parquet() {
    const std::unique_ptr<ParquetFile> file = ParquetFile::open(path_);
    const std::vector<std::int64_t> groups = file->row_groups();
    std::vector<std::span<const CellValue>> cells(columns_.size());
    for (std::int64_t group = draft_.share.begin;
         group < std::min(draft_.share.end, std::ssize(groups)); ++group) {
      std::vector<ParquetFile::ValueCursor> cursors;
      cursors.reserve(columns_.size());
      for (const RecordColumn& column : columns_) {
        cursors.push_back(
            file->read_values(static_cast<int>(group), source_of(column), column.is_list));
      }
      for (std::int64_t row = 0; row < groups[static_cast<std::size_t>(group)]; ++row) {
        row_line_ = ++draft_.lines;
        for (std::size_t index = 0; index < cells.size(); ++index) cells[index] = cursors[index]();
        add_record([&] {
          for (std::size_t index = 0; index < cells.size(); ++index)
            builder_.add(index, cells[index]);
        });
        if (row % 256 == 0) heartbeat_.advance();
      }
    }
    heartbeat_.advance(draft_.share.stored_bytes);
  }

  const fs::path& path_;
  const RecordPackOptions& options_;
  std::span<const RecordColumn> columns_;
  Heartbeat& heartbeat_;
  RecordBuilder builder_;
  FileWriter writer_;
  TableDraft draft_;
  std::int64_t row_line_ = 0;
  std::vector<CellValue> values_;
  Json json_;
};

/// Whole row groups, with about as many bytes as a share of text.
std::vector<TableShare> shares_of_parquet(std::size_t input, const fs::path& path,
                                          std::int64_t bytes, const RecordPackOptions& options) {
  const std::unique_ptr<ParquetFile> file = ParquetFile::open(path);
  for (const RecordColumn& column : options.columns)
    file->require_values(source_of(column), column.is_list);
  const std::int64_t groups = std::ssize(file->row_groups());
  const std::int64_t count = std::min(groups, 1 + 4 * bytes / table_share_bytes());
  std::vector<TableShare> shares;
  shares.reserve(static_cast<std::size_t>(count));
  for (std::int64_t at = 0; at < count; ++at) {
    shares.push_back({input, InputFormat::parquet, slice_start(groups, at, count),
                      slice_start(groups, at + 1, count), bytes / count});
  }
  return shares;
}

void encode_note(Encoder& out, const TableDraft::Note& note) {
  out.number(note.count).number(note.first_line).text(note.first_text);
}

TableDraft::Note decode_note(Decoder& in) {
  return {{in.number(), in.number()}, std::string(in.text())};
}

}  // namespace

std::string TableShare::draft_name() const {
  return fmt::format("draft-{}-{}-{}", input, begin, end);
}

void TableShare::encode(Encoder& out) const {
  out.number(static_cast<std::int64_t>(input)).number(static_cast<int>(format));
  out.number(begin).number(end).number(stored_bytes);
}

TableShare TableShare::decode(Decoder& in) {
  return {static_cast<std::size_t>(in.number()), static_cast<InputFormat>(in.number(2)),
          in.number(), in.number(), in.number()};
}

void TableDraft::encode(Encoder& out) const {
  share.encode(out);
  out.number(records).number(bytes).number(lines).number(std::ssize(missing));
  for (const std::int64_t count : missing) out.number(count);
  for (const Note* note : {&skipped, &odd_keys, &totals, &fault}) encode_note(out, *note);
  out.flag(ends_early);
}

TableDraft TableDraft::decode(Decoder& in) {
  TableDraft draft{TableShare::decode(in), in.number(), in.number(), in.number()};
  draft.missing.resize(in.count());
  for (std::int64_t& count : draft.missing) count = in.number();
  for (Note* note : {&draft.skipped, &draft.odd_keys, &draft.totals, &draft.fault})
    *note = decode_note(in);
  draft.ends_early = in.flag();
  return draft;
}

std::vector<TableShare> shares_of_table(std::size_t input, const fs::path& path,
                                        const RecordPackOptions& options, TableSurvey& survey) {
  File file = File::open(path, Error::Kind::input);
  std::string start(1024, '\0');
  start.resize(file.read(std::as_writable_bytes(std::span(start))));
  const InputFormat format = format_of_table(path, start);
  if (format == InputFormat::text) {
    const TableLayout layout(path, options);
    std::ranges::copy(layout.warnings, std::back_inserter(survey.warnings));
    if (layout.are_implied) survey.without_names = path.string();
    for (std::size_t at = 0; at < layout.positions.size(); ++at)
      survey.has_other_order = survey.has_other_order || layout.positions[at] != at;
  } else {
    for (const RecordColumn& column : options.columns) {
      if (!position_in(source_of(column))) continue;
      bad_input("'{}' has names and no positions, so there is no '{}'; give the name",
                path.string(), source_of(column));
    }
  }
  const std::int64_t bytes = file.size();
  if (format == InputFormat::parquet) return shares_of_parquet(input, path, bytes, options);
  const std::int64_t step = Decompressor::for_file(path, start) ? bytes : table_share_bytes();
  std::vector<TableShare> shares;
  for (std::int64_t begin = 0; begin < bytes; begin += step)
    shares.push_back({input, format, begin, begin + step, std::min(step, bytes - begin)});
  if (!shares.empty()) shares.back().end = TextShare::to_the_end;
  return shares;
}

TableDraft read_table_share(const TableShare& share, const fs::path& path,
                            const RecordPackOptions& options, const fs::path& scratch,
                            Heartbeat& heartbeat) {
  std::error_code ignored;
  fs::remove(scratch / share.draft_name(), ignored);  // an earlier launch's, unfinished
  return TableShareReader(share, path, options, File::create(scratch / share.draft_name()),
                          heartbeat)
      .read();
}

}  // namespace weft::detail
