#include "weft/data/detail/records/packing/record_builder.hpp"

#include <charconv>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <memory>

#include "weft/core/detail/encoding/little_endian.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/text/spelling.hpp"
#include "weft/core/detail/text/utf8.hpp"

namespace weft::detail {
namespace {

/// Up to here a double has every integer.
constexpr double exact_integers = 0x1p53;

constexpr std::string_view shortened_fault =
    "looks like a long number that a spreadsheet has rounded; export it again from the original "
    "data, with the column formatted as text";

template <class Number>
bool parses_as(std::string_view text, Number& number) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size();
}

bool is_composed(std::string_view text) {
  const std::unique_ptr<utf8proc_uint8_t, void (*)(void*)> composed(
      utf8proc_NFC(reinterpret_cast<const utf8proc_uint8_t*>(std::string(text).c_str())),
      &std::free);
  return !composed || text == reinterpret_cast<const char*>(composed.get());
}

std::string text_of_value(const CellValue& value) {
  return std::visit(
      []<class T>(const T& held) {
        if constexpr (std::is_same_v<T, std::monostate>) {
          return std::string();
        } else {
          return fmt::format("{}", held);
        }
      },
      value);
}

}  // namespace

RecordBuilder::RecordBuilder(std::span<const RecordColumn> columns, DecimalMark decimal)
    : columns_(columns) {
  for (const RecordColumn& column : columns) {
    column_ = &column;
    record_.clear();
    try {
      if (column.fill && column.type == ColumnType::key) {
        append_number(record_, record_key(*column.fill));
      } else if (column.fill && column.type != ColumnType::i64 &&
                 lower_case(*column.fill) == "nan") {
        column.type == ColumnType::f32
            ? append_number(record_, std::numeric_limits<float>::quiet_NaN())
            : append_number(record_, std::numeric_limits<double>::quiet_NaN());
      } else if (column.fill && !append(std::string_view(*column.fill))) {
        throw BadRow("missing");
      }
    } catch (const BadRow&) {
      bad_input("the fill '{}' does not fit the column '{}'; give a value of the type {}",
                *column.fill, column.name, column.type_name());
    }
    fills_.push_back(record_);
  }
  decimal_ = decimal;
}

void RecordBuilder::start() {
  record_.clear();
  missing_.clear();
  odd_key_.clear();
}

void RecordBuilder::add(std::size_t column, std::span<const CellValue> values) {
  column_ = &columns_[column];
  if (column_->is_list) append_number(record_, static_cast<std::uint32_t>(values.size()));
  bool is_missing = values.empty();
  for (const CellValue& value : values) {
    if (record_.size() > max_record_bytes) throw BadRow("the record has over 64 MiB; shorten it");
    if (append(value)) continue;
    if (fills_[column].empty()) {
      const std::string text = text_of_value(value);
      throw BadRow(fmt::format("a value of '{}' is missing{}; give a fill for that column",
                               column_->name, text.empty() ? "" : fmt::format(" ('{}')", text)));
    }
    record_ += fills_[column];
    is_missing = true;
  }
  if (is_missing) missing_.push_back(column);
}

void RecordBuilder::refuse(const CellValue& value, std::string_view fault,
                           bool is_skippable) const {
  throw BadRow(
      fmt::format("'{:.100}' in the column '{}' {}", text_of_value(value), column_->name, fault),
      is_skippable);
}

/// False if the value is missing.
bool RecordBuilder::append(CellValue value) {
  if (const auto* const text = std::get_if<std::string_view>(&value)) {
    if (text->empty() || is_spreadsheet_error(*text)) return false;
    if (column_->type != ColumnType::key) value = number_in(without_blanks(*text));
  }
  const double* const real = std::get_if<double>(&value);
  if (value.index() == 0 || (real != nullptr && std::isnan(*real))) return false;
  switch (column_->type) {
    case ColumnType::i64:
      append_number(record_, integer_of(value));
      break;
    case ColumnType::f32:
      append_number(record_, static_cast<float>(real_of(value)));
      break;
    case ColumnType::f64:
      append_number(record_, real_of(value));
      break;
    case ColumnType::key:
      append_number(record_, key_of(value));
      break;
  }
  return true;
}

CellValue RecordBuilder::number_in(std::string_view text) const {
  std::int64_t integer = 0;
  double real = 0;
  const bool wants_integer = column_->type == ColumnType::i64;
  if (parses_as(text, integer)) return integer;
  const bool has_points = decimal_ == DecimalMark::point || decimal_ == DecimalMark::likely_point;
  if (!wants_integer && has_points && parses_as(text, real)) return real;
  if (is_missing_number(text)) return {};
  if (const std::string word = lower_case(text.substr(0, 6)); word == "true" || word == "false")
    return std::int64_t{word == "true" ? 1 : 0};
  if (wants_integer && is_shortened_number(text)) refuse(text, shortened_fault, false);

  std::string plain = reading_of(text);
  if (const std::size_t point = plain.find('.');
      point != std::string::npos && point == plain.find_last_not_of('0'))
    plain.resize(point);
  if (parses_as(plain, integer)) return integer;
  if (wants_integer && plain.find_first_of(".e") == std::string::npos)
    refuse(text, "is too large for a 64-bit integer; make the column a key");
  if (!parses_as(plain, real)) refuse(text, "is out of the range of a double; mend it");
  return real;
}

/// By the file's decimal mark, or by either if that does not matter.
std::string RecordBuilder::reading_of(std::string_view text) const {
  const auto [by_point, by_comma] = NumberReadings(text);
  if (!by_point && !by_comma) refuse(text, "is not a number; mend it, or make the column a key");
  if (decimal_ == DecimalMark::comma && by_comma) return *by_comma;
  if (decimal_ == DecimalMark::point && by_point) return *by_point;
  if (by_point && by_comma && *by_point != *by_comma) {
    refuse(text,
           fmt::format("may be {} or {}; say whether the decimal mark is a point or a comma",
                       *by_point, *by_comma),
           false);
  }
  if (decimal_ == DecimalMark::unknown || (decimal_ == DecimalMark::likely_point && by_point))
    return by_point ? *by_point : *by_comma;
  refuse(text,
         fmt::format("has a decimal {}, and the file is read with the other mark; mend it, or say "
                     "which the decimal mark is",
                     by_point ? "point" : "comma"),
         false);
}

std::int64_t RecordBuilder::integer_of(const CellValue& value) const {
  if (const auto* const integer = std::get_if<std::int64_t>(&value)) return *integer;
  if (const auto* const large = std::get_if<std::uint64_t>(&value)) {
    if (*large > INT64_MAX)
      refuse(value, "is too large for a signed integer; make the column a key");
    return static_cast<std::int64_t>(*large);
  }
  const double real = std::get<double>(value);
  if (real != std::trunc(real)) refuse(value, "is not a whole number; make the column a float");
  if (std::abs(real) >= exact_integers)
    refuse(value, "is a float that has lost digits; write it as an integer or a string");
  return static_cast<std::int64_t>(real);
}

double RecordBuilder::real_of(const CellValue& value) const {
  if (const auto* const integer = std::get_if<std::int64_t>(&value))
    return static_cast<double>(*integer);
  if (const auto* const large = std::get_if<std::uint64_t>(&value))
    return static_cast<double>(*large);
  const double real = std::get<double>(value);
  if (std::isinf(real)) refuse(value, "is not finite; mend it");
  // Anything below the midpoint between the largest float and 2^128 rounds to the former.
  if (column_->type == ColumnType::f32 && std::abs(real) >= 0x1.ffffffp127)
    refuse(value, "is too large for a float; make the column a double");
  return real + 0.0;  // spreadsheets drop the sign of a zero
}

std::uint64_t RecordBuilder::key_of(const CellValue& value) {
  if (std::holds_alternative<double>(value)) return record_key(std::to_string(integer_of(value)));
  const auto* const text = std::get_if<std::string_view>(&value);
  if (text == nullptr) return record_key(text_of_value(value));
  const bool is_ascii = end_of_ascii(*text, 0) == text->size();
  if (!is_ascii && !is_utf8(*text)) {
    refuse(value,
           "is not UTF-8, so it would get another key than the same name elsewhere; save the file "
           "as 'CSV UTF-8', or convert it with iconv",
           false);
  }
  if (is_shortened_number(*text)) refuse(value, shortened_fault, false);
  if (is_decorated_integer(*text)) {
    odd_key_ =
        fmt::format("'{}' may be a whole number with thousands separators or decimals", *text);
  } else if (!is_ascii && !is_composed(*text)) {
    odd_key_ = fmt::format(
        "'{:.100}' is not in Unicode's usual form NFC: an accent may be apart from its letter",
        *text);
  }
  return record_key(*text);
}

}  // namespace weft::detail
