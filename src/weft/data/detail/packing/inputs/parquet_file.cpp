#include "weft/data/detail/packing/inputs/parquet_file.hpp"

#include <arrow/util/io_util.h>
#include <parquet/api/reader.h>

#include <optional>

#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/io/file.hpp"
#include "weft/core/detail/text/join.hpp"

namespace weft::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t batch_rows = 1024;
constexpr std::size_t max_listed_ids = 1 << 26;

template <class Work>
auto reporting_for(const fs::path& path, Work work) {
  try {
    return work();
  } catch (const parquet::ParquetException& error) {
    const auto* const failure = dynamic_cast<const parquet::ParquetStatusException*>(&error);
    if (const int code =
            failure != nullptr ? arrow::internal::ErrnoFromStatus(failure->status()) : 0;
        code != 0)
      fail_io("read", path, code);
    bad_input(
        "'{}' is damaged, or is not Parquet: {:.300}. Download it again; after a git clone, run "
        "'git lfs pull'",
        path.string(), error.what());
  }
}

/// A column's entries, one at a time. Only those at the highest definition level have a value.
template <class Reader>
class Entries {
 public:
  explicit Entries(std::shared_ptr<parquet::ColumnReader> reader)
      : reader_(std::static_pointer_cast<Reader>(std::move(reader))) {}

  /// It may read another page, which ends the life of earlier texts.
  bool has_more() {
    while (level_ == levels_ && reader_->HasNext()) {
      std::int64_t values = 0;
      levels_ = static_cast<std::size_t>(reader_->ReadBatch(
          batch_rows, definitions_.data(), repetitions_.data(), values_.data(), &values));
      if (levels_ == 0) throw parquet::ParquetException("a page is cut short");
      level_ = value_ = 0;
    }
    return level_ < levels_;
  }

  void require_more() {
    if (!has_more()) throw parquet::ParquetException("a column has fewer rows than its row group");
  }

  [[nodiscard]] const parquet::ColumnDescriptor& column() const { return *reader_->descr(); }
  [[nodiscard]] bool continues_list() const { return repetitions_[level_] > 0; }
  [[nodiscard]] int definition() const { return definitions_[level_]; }

  /// Null if the entry has no value.
  const typename Reader::T* take() {
    return definitions_[level_++] == column().max_definition_level() ? &values_[value_++] : nullptr;
  }

 private:
  std::shared_ptr<Reader> reader_;
  std::vector<std::int16_t> definitions_ = std::vector<std::int16_t>(batch_rows);
  std::vector<std::int16_t> repetitions_ = std::vector<std::int16_t>(batch_rows);
  std::vector<typename Reader::T> values_ = std::vector<typename Reader::T>(batch_rows);
  std::size_t levels_ = 0;
  std::size_t level_ = 0;
  std::size_t value_ = 0;
};

struct TextCursor {
  ParquetFile::Cell operator()() {
    entries.require_more();
    const parquet::ByteArray* const value = entries.take();
    if (value == nullptr) return {.is_null = true};
    return {.text = {reinterpret_cast<const char*>(value->ptr), value->len}};
  }

  Entries<parquet::ByteArrayReader> entries;
};

template <class Reader>
struct ListCursor {
  ParquetFile::Cell operator()() {
    entries.require_more();
    const parquet::ColumnDescriptor& column = entries.column();
    const int level_of_empty =
        column.max_definition_level() - (column.schema_node()->is_optional() ? 2 : 1);
    const bool is_unsigned = column.converted_type() == parquet::ConvertedType::UINT_32;
    bool is_null = false;
    ids.clear();
    do {
      const bool is_empty = entries.definition() == level_of_empty;
      const auto* const id = entries.take();
      if (id != nullptr)
        ids.push_back(is_unsigned ? static_cast<std::uint32_t>(*id) : std::int64_t{*id});
      is_null = is_null || (id == nullptr && !is_empty);
      if (ids.size() > max_listed_ids)
        throw parquet::ParquetException("a list has over 2^26 ids, which is the limit");
    } while (entries.has_more() && entries.continues_list());
    return {.is_null = is_null,
            .ids = ids,
            .are_unsigned = column.converted_type() == parquet::ConvertedType::UINT_64};
  }

  Entries<Reader> entries;
  std::vector<std::int64_t> ids = {};
};

std::optional<ParquetFile::Kind> kind_of_column(const parquet::ColumnDescriptor& column) {
  const parquet::Type::type type = column.physical_type();
  const parquet::LogicalType& meaning = *column.logical_type();
  if (column.max_repetition_level() == 0 && type == parquet::Type::BYTE_ARRAY &&
      (meaning.is_string() || meaning.is_none()))
    return ParquetFile::Kind::text;
  const bool is_integer = (type == parquet::Type::INT32 || type == parquet::Type::INT64) &&
                          (meaning.is_int() || meaning.is_none());
  if (column.max_repetition_level() == 1 && is_integer) return ParquetFile::Kind::ids;
  return std::nullopt;
}

/// Such as "meta.title" within a struct, and "ids" for "ids.list.element".
std::string name_of_column(const parquet::ColumnDescriptor& column) {
  std::vector<std::string> parts = column.path()->ToDotVector();
  if (column.max_repetition_level() > 0 && parts.size() > 2 &&
      !column.schema_node()->is_repeated() && column.schema_node()->parent()->is_repeated())
    parts.resize(parts.size() - 2);
  return join_text(parts, ".");
}

class ArrowParquetFile final : public ParquetFile {
 public:
  explicit ArrowParquetFile(fs::path path) : path_(std::move(path)) {
    File::open(path_, Error::Kind::input);  // for the usual words on a pipe, or a lack of rights
    parquet::ReaderProperties properties;
    properties.enable_buffered_stream();  // or it would hold a row group's whole column
    properties.set_buffer_size(1 << 20);
    properties.set_page_checksum_verification(true);
    reader_ = reporting_for(path_, [&] {
      return parquet::ParquetFileReader::OpenFile(path_.string(), false, properties);
    });
  }

  [[nodiscard]] std::vector<std::int64_t> row_groups() const override {
    std::vector<std::int64_t> rows;
    reporting_for(path_, [&] {
      for (int group = 0; group < reader_->metadata()->num_row_groups(); ++group) {
        rows.push_back(reader_->metadata()->RowGroup(group)->num_rows());
        if (rows.back() < 0 || rows.back() > INT32_MAX)
          throw parquet::ParquetException("a row group has ", rows.back(), " rows");
      }
    });
    return rows;
  }

  [[nodiscard]] Kind kind_of(const std::string& column) const override {
    return kind_of_column(*schema().Column(number_of(column))).value_or(Kind::text);
  }

  Cursor read(int row_group, const std::string& column) override {
    const int number = number_of(column);
    const auto reader =
        reporting_for(path_, [&] { return reader_->RowGroup(row_group)->Column(number); });
    Cursor cursor;
    if (reader->type() == parquet::Type::BYTE_ARRAY)
      cursor = TextCursor{Entries<parquet::ByteArrayReader>(reader)};
    if (reader->type() == parquet::Type::INT32)
      cursor = ListCursor<parquet::Int32Reader>{Entries<parquet::Int32Reader>(reader)};
    if (reader->type() == parquet::Type::INT64)
      cursor = ListCursor<parquet::Int64Reader>{Entries<parquet::Int64Reader>(reader)};
    return [this, cursor = std::move(cursor)] { return reporting_for(path_, std::cref(cursor)); };
  }

 private:
  [[nodiscard]] const parquet::SchemaDescriptor& schema() const {
    return *reader_->metadata()->schema();
  }

  [[nodiscard]] int number_of(const std::string& name) const {
    std::vector<std::string> usable;
    bool is_present = false;
    for (int number = 0; number < schema().num_columns(); ++number) {
      const parquet::ColumnDescriptor& column = *schema().Column(number);
      const bool is_usable = kind_of_column(column).has_value();
      if (is_usable && name_of_column(column) == name) return number;
      if (is_usable) usable.push_back(fmt::format("'{}'", name_of_column(column)));
      is_present = is_present || column.path()->ToDotVector().at(0) == name;
    }
    bad_input("'{}' has {}; name a field that holds text or lists of ids (it has: {:.300})",
              path_.string(),
              is_present ? fmt::format("other values in the column '{}'", name)
                         : fmt::format("no column '{}'", name),
              usable.empty() ? "none" : join_text(usable, ", "));
  }

  fs::path path_;
  std::unique_ptr<parquet::ParquetFileReader> reader_;
};

}  // namespace

std::unique_ptr<ParquetFile> ParquetFile::open(const fs::path& path) {
  return std::make_unique<ArrowParquetFile>(path);
}

}  // namespace weft::detail
