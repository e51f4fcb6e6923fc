#include "weft/data/detail/packing/inputs/parquet_file.hpp"

#include <arrow/util/io_util.h>
#include <parquet/api/reader.h>

#include <array>
#include <deque>
#include <optional>

#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/io/file.hpp"
#include "weft/core/detail/text/join.hpp"
#include "weft/core/detail/text/spelling.hpp"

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
  std::array<typename Reader::T, batch_rows> values_{};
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

/// The definition level from which an entry is an element of its list, null or not.
int level_of_elements(const parquet::ColumnDescriptor& column) {
  if (column.max_repetition_level() == 0) return 0;
  int level = column.max_definition_level();
  for (const auto* node = column.schema_node().get(); !node->is_repeated(); node = node->parent())
    level -= node->is_optional() ? 1 : 0;
  return level;
}

template <class Reader>
class ValuesCursor {
 public:
  explicit ValuesCursor(std::shared_ptr<parquet::ColumnReader> reader)
      : entries_(std::move(reader)),
        is_list_(entries_.column().max_repetition_level() > 0),
        is_unsigned_(entries_.column().sort_order() == parquet::SortOrder::UNSIGNED),
        level_of_elements_(level_of_elements(entries_.column())) {}

  std::span<const CellValue> operator()() {
    entries_.require_more();
    values_.clear();
    texts_.clear();
    do {
      const bool is_element = entries_.definition() >= level_of_elements_;
      const auto* const value = entries_.take();
      if (is_element) values_.push_back(value != nullptr ? value_of(*value) : CellValue());
      if (values_.size() > max_listed_ids)
        throw parquet::ParquetException("a list has over 2^26 values, which is the limit");
    } while (is_list_ && entries_.has_more() && entries_.continues_list());
    return values_;
  }

 private:
  template <class T>
  CellValue value_of(const T& value) {
    if constexpr (std::is_same_v<T, parquet::ByteArray>) {
      const std::string_view text(reinterpret_cast<const char*>(value.ptr), value.len);
      return is_list_ ? std::string_view(texts_.emplace_back(text)) : text;  // it may span pages
    } else if constexpr (std::is_floating_point_v<T>) {
      return double{value};
    } else if constexpr (std::is_same_v<T, bool>) {
      return std::int64_t{value ? 1 : 0};
    } else {
      if (is_unsigned_) return std::uint64_t{static_cast<std::make_unsigned_t<T>>(value)};
      return std::int64_t{value};
    }
  }

  Entries<Reader> entries_;
  bool is_list_;
  bool is_unsigned_;
  int level_of_elements_;
  std::vector<CellValue> values_;
  std::deque<std::string> texts_;
};

/// Dates and times are the integers that they are stored as.
bool has_plain_values(const parquet::ColumnDescriptor& column) {
  const parquet::LogicalType& meaning = *column.logical_type();
  if (column.physical_type() == parquet::Type::BYTE_ARRAY)
    return meaning.is_string() || meaning.is_enum() || meaning.is_none();
  return !meaning.is_decimal() && column.physical_type() != parquet::Type::INT96 &&
         column.physical_type() != parquet::Type::FIXED_LEN_BYTE_ARRAY;
}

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

  void require_values(const std::string& column, bool is_list) const override {
    static_cast<void>(number_of_values(column, is_list));
  }

  ValueCursor read_values(int row_group, const std::string& column, bool is_list) override {
    const int number = number_of_values(column, is_list);
    const auto reader =
        reporting_for(path_, [&] { return reader_->RowGroup(row_group)->Column(number); });
    switch (reader->type()) {
      case parquet::Type::BOOLEAN:
        return values_by<parquet::BoolReader>(reader);
      case parquet::Type::INT32:
        return values_by<parquet::Int32Reader>(reader);
      case parquet::Type::INT64:
        return values_by<parquet::Int64Reader>(reader);
      case parquet::Type::FLOAT:
        return values_by<parquet::FloatReader>(reader);
      case parquet::Type::DOUBLE:
        return values_by<parquet::DoubleReader>(reader);
      default:
        return values_by<parquet::ByteArrayReader>(reader);
    }
  }

 private:
  template <class Reader>
  ValueCursor values_by(const std::shared_ptr<parquet::ColumnReader>& reader) {
    return [this, cursor = ValuesCursor<Reader>(reader)]() mutable {
      return reporting_for(path_, std::ref(cursor));
    };
  }

  [[nodiscard]] int number_of_values(const std::string& name, bool is_list) const {
    std::vector<std::string> names;
    for (int number = 0; number < schema().num_columns(); ++number) {
      const parquet::ColumnDescriptor& column = *schema().Column(number);
      if (names.emplace_back(name_of_column(column)) != name) continue;
      if (column.max_repetition_level() > 1 || !has_plain_values(column)) {
        bad_input(
            "'{}' has values in the column '{}' that records cannot hold, such as decimals or "
            "lists of lists; cast them to integers, floats or strings",
            path_.string(), name);
      }
      if ((column.max_repetition_level() == 1) == is_list) return number;
      bad_input("'{}' has {} in the column '{}'; give it a type {} '-list'", path_.string(),
                is_list ? "single values" : "lists", name, is_list ? "without" : "with");
    }
    bad_input("'{}' has no column '{}'; {:.500}", path_.string(), name, suggestion(name, names));
  }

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
