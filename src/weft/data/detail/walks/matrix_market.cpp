#include "weft/data/detail/walks/matrix_market.hpp"

#include <charconv>

#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/text/spelling.hpp"

namespace weft::detail {

// Some collections write it with one percent sign.
bool is_matrix_market_banner(std::string_view line) {
  const std::string start = lower_case(line.substr(0, 14));
  return start == "%%matrixmarket" || start.starts_with("%matrixmarket");
}

MatrixMarket read_matrix_market(const std::string& file, std::string_view banner,
                                std::span<const std::string_view> sizes) {
  const auto says = [words = lower_case(banner)](std::string_view word) {
    return words.find(word) != std::string::npos;
  };
  if (!says("coordinate") || says("complex") || says("skew")) {
    bad_input(
        "'{}' starts with '{:.80}'; give a matrix in coordinate form that is real, integer or a "
        "pattern, and general or symmetric",
        file, banner);
  }
  MatrixMarket matrix{.is_symmetric = says("symmetric")};
  const auto spells = [](std::string_view text, std::int64_t& number) {
    return std::from_chars(text.data(), text.data() + text.size(), number).ec == std::errc();
  };
  if (sizes.size() != 3 || !spells(sizes[0], matrix.size) || !spells(sizes[2], matrix.entries)) {
    bad_input(
        "'{}' is a Matrix Market file that lacks its sizes; add the line 'rows columns entries'",
        file);
  }
  if (sizes[0] != sizes[1]) {
    bad_input(
        "'{}' has {:.20} rows and {:.20} columns, so row 1 and column 1 are different nodes; list "
        "its edges with a different name for each",
        file, sizes[0], sizes[1]);
  }
  return matrix;
}

}  // namespace weft::detail
