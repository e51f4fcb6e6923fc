#pragma once

#include <string_view>
#include <vector>

#include "weft/core/detail/encoding/json.hpp"
#include "weft/data/detail/packing/inputs/cell_value.hpp"
#include "weft/data/records.hpp"

// Lists within one field of delimited text, and values in JSON. Faults are thrown as BadRow.
namespace weft::detail {

/// Replaces `values` by the texts between the delimiters, without their blanks. Empty ones at the
/// end are left out, and all empty ones if the delimiter is a space.
void split_list(std::string_view field, std::string_view delimiter, std::vector<CellValue>& values);

/// The same for a field that may have brackets, as JSON, Python or NumPy write them. With no
/// delimiter it knows only bars. The values may lie in `storage`.
void split_field(std::string_view field, std::string_view delimiter, const RecordColumn& column,
                 Json& storage, std::vector<CellValue>& values);

/// The same for a JSON value, which is a list if and only if the column is one.
void take_json_values(const Json& json, const RecordColumn& column, std::vector<CellValue>& values);

}  // namespace weft::detail
