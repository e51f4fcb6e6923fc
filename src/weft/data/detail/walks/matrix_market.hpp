#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

// The start of a Matrix Market file. Its entries are then read as any edge list is.
namespace weft::detail {

struct MatrixMarket {
  bool is_symmetric = false;  ///< Then only one triangle is listed.
  std::int64_t size = 0;
  std::int64_t entries = 0;
};

bool is_matrix_market_banner(std::string_view line);

/// `sizes` is the first row. Refuses a matrix that is no graph's.
MatrixMarket read_matrix_market(const std::string& file, std::string_view banner,
                                std::span<const std::string_view> sizes);

}  // namespace weft::detail
