#include <algorithm>

#include "weft/core/detail/encoding/checksum.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/data/detail/packing/inputs/parquet_file.hpp"
#include "weft/data/detail/packing/inputs/share_reader.hpp"
#include "weft/data/detail/text/utf8_sanitizer.hpp"

// A row's place among the file's bytes is in proportion to its number. A share that begins within a
// row group must read that from its start.
namespace weft::detail {
namespace {

class RowReader {
 public:
  RowReader(const ShareReader& reader, std::size_t input, bool encodes)
      : reader_(reader),
        input_(reader.inputs.texts[input]),
        encodes_(encodes),
        file_(ParquetFile::open(input_.path)),
        stats_{static_cast<std::int64_t>(input)} {
    for (const std::string& name : {reader.options.prompt_field, reader.options.field}) {
      if (name.empty()) continue;
      const bool has_ids = file_->kind_of(name) == ParquetFile::Kind::ids;
      const bool takes_ids = reader.encoding.takes_ids() || has_items();
      if (has_ids ? !takes_ids : !reader.encoding.takes_text()) {
        bad_input(
            "'{}' has {} in the column '{}', and the first input does not; give a tokenizer.json, "
            "or pack them apart",
            input_.path.string(), has_ids ? "lists of ids" : "text", name);
      }
      columns_.push_back({name, has_ids});
    }
    for (const std::int64_t rows : file_->row_groups()) starts_.push_back(starts_.back() + rows);
  }

  [[nodiscard]] std::int64_t rows() const { return starts_.back(); }

  /// Rows come in ascending order, and count from 0.
  void read_row(std::int64_t row) {
    if (row >= end_of_group_) open_group_with(row);
    ++stats_.line_ends;
    std::string fault;
    for (const Column& column : columns_) {
      const ParquetFile::Cell cell = column.next();
      add_to_checksum(cell);
      if (fault.empty()) fault = fault_in(cell, column.name);
      if (encodes_ && fault.empty()) encode(cell, column.has_ids, &column != &columns_.back());
    }
    if (encodes_) end_row(row, fault);
  }

  /// Of all since the last call.
  InputStats take_stats() {
    stats_.overlong = reader_.encoding.take_overlong();
    return std::exchange(stats_, {stats_.input});
  }

 private:
  struct Column {
    std::string name;
    bool has_ids;
    ParquetFile::Cursor next = nullptr;
  };

  [[nodiscard]] bool has_items() const {
    return reader_.options.tokenizer == TokenizerKind::whitespace;
  }

  void open_group_with(std::int64_t row) {
    const auto end = std::ranges::upper_bound(starts_, row);
    end_of_group_ = *end;
    for (Column& column : columns_) {
      column.next = file_->read(static_cast<int>(end - starts_.begin() - 1), column.name);
      for (std::int64_t passed = end[-1]; passed < row; ++passed) {
        column.next();
        reader_.heartbeat.advance();
      }
    }
  }

  void add_to_checksum(const ParquetFile::Cell& cell) {
    const std::string_view ids(reinterpret_cast<const char*>(cell.ids.data()),
                               cell.ids.size_bytes());
    const std::string length =
        cell.is_null ? "null " : std::to_string(cell.text.size() + ids.size()) + ' ';
    for (const std::string_view part : {std::string_view(length), cell.text, ids}) {
      if (!part.empty()) stats_.crc = crc_of(part, stats_.crc);
      stats_.bytes += std::ssize(part);
    }
  }

  [[nodiscard]] std::string fault_in(const ParquetFile::Cell& cell,
                                     const std::string& column) const {
    if (cell.is_null) return fmt::format("its column '{}' has a null", column);
    if (has_items()) return "";
    const std::int64_t limit = reader_.encoding.id_count().value_or(INT32_MAX);
    const auto id =
        std::ranges::find_if(cell.ids, [&](std::int64_t one) { return one < 0 || one >= limit; });
    return id == cell.ids.end()
               ? ""
               : fmt::format("its column '{}' has the id {}, which is not within 0 to {}", column,
                             *id, limit - 1);
  }

  void encode(const ParquetFile::Cell& cell, bool has_ids, bool is_prompt) {
    if (has_ids && has_items()) {
      for (const std::int64_t id : cell.ids) reader_.encoding.add_item(id, cell.are_unsigned);
      return;
    }
    if (has_ids) return reader_.encoding.add_ids(cell.ids, is_prompt);
    constexpr std::size_t part_bytes = 256 << 10;
    Utf8Sanitizer sanitizer(reader_.options.tokenizer == TokenizerKind::bytes);
    std::string prompt;
    const auto take = [&](std::string_view text) {
      if (is_prompt) prompt += text;
      if (!is_prompt && !text.empty()) reader_.encoding.add(text, stats_.line_ends);
    };
    for (std::size_t at = 0; at < cell.text.size(); at += part_bytes)
      take(sanitizer.sanitize(cell.text.substr(at, part_bytes)));
    take(sanitizer.finish());
    if (!prompt.empty()) reader_.encoding.add_prompt(prompt, stats_.line_ends);
    stats_.invalid_bytes.note(stats_.line_ends, sanitizer.invalid_bytes().count);
    stats_.nuls.note(stats_.line_ends, sanitizer.nuls().count);
  }

  void end_row(std::int64_t row, const std::string& fault) {
    if (fault.empty()) return reader_.encoding.end_document(stats_.line_ends);
    if (!reader_.options.skip_bad_lines) {
      bad_input(
          "'{}', row {}: {}. Name the right field, or leave out all such rows with skip-bad-lines",
          input_.path.string(), row + 1, fault);
    }
    reader_.encoding.drop_document();
    if (stats_.bad_lines.count == 0) stats_.first_fault = fault;
    stats_.bad_lines.note(stats_.line_ends);
  }

  const ShareReader& reader_;
  const TextInput& input_;
  bool encodes_;
  std::unique_ptr<ParquetFile> file_;
  std::vector<Column> columns_;  // the prompt's first
  InputStats stats_;
  std::vector<std::int64_t> starts_ = {0};  // of the row groups, and then the end
  std::int64_t end_of_group_ = 0;
};

}  // namespace

void read_parquet_share(const ShareReader& reader, InputShare share, bool encodes,
                        const ShareReader::Breaks& breaks) {
  RowReader rows(reader, share.input, encodes);
  const auto bytes = static_cast<__uint128_t>(reader.inputs.texts[share.input].bytes);
  const auto total = static_cast<__uint128_t>(rows.rows());
  const auto place_of = [&](std::int64_t row) {
    return static_cast<std::int64_t>(bytes * static_cast<__uint128_t>(row) / total);
  };
  const auto first_row_at = [&](std::int64_t place) {
    return static_cast<std::int64_t>((total * static_cast<__uint128_t>(place) + bytes - 1) / bytes);
  };
  for (std::int64_t row = first_row_at(share.begin), end = first_row_at(share.end); row < end;
       ++row) {
    rows.read_row(row);
    const std::int64_t next = place_of(row + 1);
    const std::int64_t passed = next - place_of(row);
    reader.heartbeat.advance(passed);
    if (passed == 0 || next >= share.end || !breaks.is_due || !breaks.is_due()) continue;
    breaks.take({share.input, share.begin, next}, rows.take_stats());
    share.begin = next;
  }
  breaks.take(share, rows.take_stats());
}

}  // namespace weft::detail
