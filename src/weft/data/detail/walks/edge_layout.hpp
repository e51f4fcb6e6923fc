#pragma once

#include <optional>
#include <span>

#include "weft/data/detail/text/delimited.hpp"
#include "weft/data/walks.hpp"

// What the first rows of an edge list show of its form.
namespace weft::detail {

/// A finite number, with a decimal point or with a comma that cannot stand for thousands.
std::optional<double> weight_spelt(std::string_view text);

/// How many fields come before the attributes that NetworkX writes, such as `{'weight': 2}`.
std::size_t fields_before_attributes(std::span<const std::string_view> fields);

struct EdgeLayout {
  /// What the first row is. For the last two, it depends on whether other rows have its names.
  enum class First { header, edge, likely_header, unknown };

  std::size_t title_rows = 0;  ///< Before the first.
  First first = First::unknown;
  std::vector<std::size_t> columns;  ///< Of the source, the target and any weight.

  /// Of the first row, without and with the empty ones at its end.
  std::size_t least_fields = 0;
  std::size_t most_fields = 0;
};

/// `rows` is not empty. Refuses columns whose meaning is in doubt.
EdgeLayout find_edge_layout(const std::string& file, std::span<const DelimitedReader::Row> rows,
                            const WalkOptions& options, std::vector<std::string>& warnings);

}  // namespace weft::detail
