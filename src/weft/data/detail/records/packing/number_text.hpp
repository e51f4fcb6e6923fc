#pragma once

#include <optional>
#include <string>
#include <string_view>

// Numbers as people and spreadsheets write them: 1234.5 may be "1,234.5", "1.234,5" or "1 234,5".
namespace weft::detail {

/// What stands before the decimals in a file.
enum class DecimalMark {
  point,
  comma,
  likely_point,  ///< Nothing has shown it, but the file is of a kind that has points.
  unknown,
};

/// A text's readings by both marks, each as `from_chars` takes it; nothing where it is no number.
struct NumberReadings {
  explicit NumberReadings(std::string_view text);

  std::optional<std::string> by_point;
  std::optional<std::string> by_comma;
};

/// By either mark.
bool is_number_text(std::string_view text);

/// What tools write where a number is missing, such as "NA", "null" or nothing.
bool is_missing_number(std::string_view text);

/// What a formula leaves where it fails, such as "#N/A".
bool is_spreadsheet_error(std::string_view text);

/// Such as "1.23E+18", which is how a spreadsheet shortens a long id.
bool is_shortened_number(std::string_view text);

/// Such as "1,234" or "17.0": an integer with more than its digits.
bool is_decorated_integer(std::string_view text);

}  // namespace weft::detail
