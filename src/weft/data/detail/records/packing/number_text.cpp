#include "weft/data/detail/records/packing/number_text.hpp"

#include <algorithm>
#include <array>

#include "weft/core/detail/text/spelling.hpp"

namespace weft::detail {
namespace {

bool take_prefix(std::string_view& text, std::string_view prefix) {
  const bool is_there = text.starts_with(prefix);
  if (is_there) text.remove_prefix(prefix.size());
  return is_there;
}

/// Moves them from the front of `text` to the end of `plain`, and returns their number.
std::size_t take_digits(std::string_view& text, std::string& plain) {
  const std::size_t count = std::min(text.find_first_not_of("0123456789"), text.size());
  plain += text.substr(0, count);
  text.remove_prefix(count);
  return count;
}

/// Takes any thousands, which must all follow the same separator. False if they are not in threes.
bool take_thousands(std::string_view& text, std::string& plain, std::string_view other_mark) {
  const std::array<std::string_view, 6> separators{other_mark, " ",      "'",
                                                   "\u00a0",   "\u202f", "\u2019"};
  for (const std::string_view separator : separators) {
    if (!text.starts_with(separator)) continue;
    while (take_prefix(text, separator)) {
      if (take_digits(text, plain) != 3) return false;
    }
    break;
  }
  return true;
}

std::optional<std::string> plain_number(std::string_view text, std::string_view mark,
                                        std::string_view other_mark) {
  std::string plain;
  if (take_prefix(text, "-") || take_prefix(text, "\u2212")) {
    plain = "-";
  } else {
    take_prefix(text, "+");
  }
  const bool starts_with_zero = text.starts_with('0');
  std::size_t digits = take_digits(text, plain);
  const std::size_t ungrouped = plain.size();
  if (digits >= 1 && digits <= 3 && !starts_with_zero && !take_thousands(text, plain, other_mark))
    return std::nullopt;
  const bool is_grouped = plain.size() > ungrouped;
  if (take_prefix(text, mark)) digits += take_digits(text, plain += '.');
  if (!is_grouped && (take_prefix(text, "e") || take_prefix(text, "E"))) {
    plain += take_prefix(text, "-") ? "e-" : "e";
    if (plain.ends_with('e')) take_prefix(text, "+");
    if (take_digits(text, plain) == 0) return std::nullopt;
  }
  return digits > 0 && text.empty() ? std::optional(plain) : std::nullopt;
}

}  // namespace

NumberReadings::NumberReadings(std::string_view text)
    : by_point(plain_number(text, ".", ",")), by_comma(plain_number(text, ",", ".")) {}

bool is_number_text(std::string_view text) {
  const NumberReadings readings(text);
  return readings.by_point || readings.by_comma;
}

bool is_missing_number(std::string_view text) {
  constexpr std::array words{"", "na", "n/a", "<na>", "nan", "null", "none", "\\n"};
  return text.size() <= 4 && std::ranges::count(words, lower_case(text)) > 0;
}

bool is_spreadsheet_error(std::string_view text) {
  constexpr std::array errors{"#N/A", "#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"};
  return text.starts_with('#') && std::ranges::count(errors, text) > 0;
}

bool is_shortened_number(std::string_view text) {
  return text.size() >= 5 && text.substr(text.size() - 4, 2) == "E+" && is_number_text(text);
}

bool is_decorated_integer(std::string_view text) {
  const auto is_digit = [](char byte) { return byte >= '0' && byte <= '9'; };
  if (text.empty() || !is_digit(text.front()) || !is_digit(text.back()) ||
      std::ranges::all_of(text, is_digit) || text.find_first_of("eE") != std::string_view::npos)
    return false;
  const auto is_whole = [](const std::optional<std::string>& plain) {
    if (!plain) return false;
    const std::size_t point = plain->find('.');
    return point == std::string::npos || plain->find_last_not_of('0') == point;
  };
  const NumberReadings readings(text);
  return is_whole(readings.by_point) || is_whole(readings.by_comma);
}

}  // namespace weft::detail
