#include "weft/data/detail/records/packing/list_text.hpp"

#include <algorithm>

#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/text/spelling.hpp"
#include "weft/data/detail/records/packing/record_builder.hpp"

namespace weft::detail {
namespace {

CellValue value_in_json(const Json& json, const RecordColumn& column) {
  if (json.is_string()) return std::string_view(json.get_ref<const std::string&>());
  if (json.is_number_unsigned()) return json.get<std::uint64_t>();
  if (json.is_number_integer()) return json.get<std::int64_t>();
  if (json.is_number_float()) return json.get<double>();
  if (json.is_boolean()) return std::int64_t{json.get<bool>() ? 1 : 0};
  if (json.is_null()) return {};
  throw BadRow(fmt::format("'{}' has an {} where a value should be; {}", column.name,
                           json.type_name(),
                           json.is_array() && !column.is_list
                               ? "give the column a type with '-list'"
                               : "name a member within it, as in user.id, or flatten it"));
}

/// Python's strings, such as 'a', "it's". False if there is anything else, or an escape.
bool split_python_strings(std::string_view text, std::vector<CellValue>& values) {
  constexpr std::string_view between = ", \n";
  values.clear();
  for (std::size_t at = 0; (at = text.find_first_not_of(between, at)) != std::string_view::npos;) {
    const std::size_t end = text.find(text[at], at + 1);
    if ((text[at] != '\'' && text[at] != '"') || end == std::string_view::npos) return false;
    values.emplace_back(text.substr(at + 1, end - at - 1));
    at = end + 1;
  }
  return text.find('\\') == std::string_view::npos;
}

}  // namespace

void split_list(std::string_view field, std::string_view delimiter,
                std::vector<CellValue>& values) {
  const bool at_blanks = delimiter == " ";
  values.clear();
  while (!without_blanks(field).empty()) {
    const std::size_t end =
        std::min(at_blanks ? field.find_first_of(" \t\n") : field.find(delimiter), field.size());
    if (!at_blanks || end > 0) values.emplace_back(without_blanks(field.substr(0, end)));
    field.remove_prefix(std::min(end + delimiter.size(), field.size()));
  }
}

void split_field(std::string_view field, std::string_view delimiter, const RecordColumn& column,
                 Json& storage, std::vector<CellValue>& values) {
  const bool has_brackets = field.starts_with('[') && field.ends_with(']');
  if (has_brackets) {
    storage = Json::parse(field, nullptr, false);
    if (!storage.is_discarded()) return take_json_values(storage, column, values);
    const std::string_view inner = field.substr(1, field.size() - 2);
    if (split_python_strings(inner, values)) return;
    if (!delimiter.empty() && inner.find_first_of("[]") == std::string_view::npos)
      return split_list(inner, delimiter, values);
    if (column.type != ColumnType::key ||
        inner.find_first_not_of("0123456789- \n") == std::string_view::npos)
      return split_list(inner, inner.find(',') == std::string_view::npos ? " " : ",", values);
  }
  if (!delimiter.empty()) return split_list(field, delimiter, values);
  if (!has_brackets && (field.find('|') != std::string_view::npos ||
                        field.find_first_of(" ,;") == std::string_view::npos))
    return split_list(field, "|", values);
  throw BadRow(fmt::format("'{:.100}' in the column '{}' may be one value or several; name the "
                           "list-delimiter, such as space or '|'",
                           field, column.name),
               false);
}

void take_json_values(const Json& json, const RecordColumn& column,
                      std::vector<CellValue>& values) {
  values.clear();
  if (!column.is_list) return values.push_back(value_in_json(json, column));
  if (!json.is_array() && !json.is_null()) {
    throw BadRow(
        fmt::format("'{}' is of the type {}, and not a list; mend it, or its column's type",
                    column.name, json.type_name()));
  }
  for (const Json& element : json) values.push_back(value_in_json(element, column));
}

}  // namespace weft::detail
