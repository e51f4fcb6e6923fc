#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "weft/data/detail/records/packing/number_text.hpp"
#include "weft/data/detail/text/delimited.hpp"
#include "weft/data/pack_records.hpp"

namespace weft::detail {

/// The field that a source such as "@1" names, counted from 0.
std::optional<std::size_t> position_in(std::string_view source);

inline const std::string& source_of(const RecordColumn& column) {
  return column.source.empty() ? column.name : column.source;
}

/// What the first rows of a file of delimited text show. What they leave open is an Error. Local.
struct TableLayout {
  TableLayout(const std::filesystem::path& path, const RecordPackOptions& options);

  DelimitedOptions text;
  std::int64_t lines_before_data = 0;
  std::vector<std::string> header;  ///< Empty if there is none.

  /// A row has at least `fields` fields. It has more only if they are empty, or within `width`.
  std::size_t fields = 0;
  std::size_t width = 0;

  std::vector<std::size_t> positions;  ///< Of each column.
  bool are_implied = false;            ///< Nothing but the order of the columns has given those.
  std::vector<std::string> list_delimiters;  ///< Of each column; empty if nothing has shown it.
  DecimalMark decimal = DecimalMark::likely_point;
  std::vector<std::string> warnings;
};

}  // namespace weft::detail
