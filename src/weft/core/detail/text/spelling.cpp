#include "weft/core/detail/text/spelling.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <numeric>
#include <utility>

#include "weft/core/detail/text/join.hpp"

namespace weft::detail {
namespace {

/// Insertions, deletions, replacements and swaps of neighbours.
std::size_t edits_between(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  std::vector<std::size_t> above;
  for (std::size_t down = 1; down <= from.size(); ++down) {
    const std::vector<std::size_t> two_above = std::exchange(above, row);
    row[0] = down;
    for (std::size_t at = 1; at <= to.size(); ++at) {
      row[at] = std::min(
          {above[at] + 1, row[at - 1] + 1, above[at - 1] + (from[down - 1] == to[at - 1] ? 0 : 1)});
      if (down > 1 && at > 1 && from[down - 1] == to[at - 2] && from[down - 2] == to[at - 1]) {
        row[at] = std::min(row[at], two_above[at - 2] + 1);
      }
    }
  }
  return row.back();
}

}  // namespace

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& byte : lower) byte = static_cast<char>(std::tolower(static_cast<unsigned char>(byte)));
  return lower;
}

std::string_view without_blanks(std::string_view text) {
  const std::size_t first = text.find_first_not_of(" \t");
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(" \t") + 1 - first);
}

std::vector<std::string_view> split_at(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find(separator, start), text.size());
    pieces.push_back(text.substr(start, end - start));
    start = end + 1;
  }
  return pieces;
}

std::string suggestion(std::string_view word, std::span<const std::string> known) {
  constexpr std::size_t longest_compared = 64;
  const std::string typed = lower_case(word.substr(0, longest_compared));
  const std::string* nearest = nullptr;
  std::size_t fewest = 2 + typed.size() / 4;
  for (const std::string& candidate : known) {
    const std::string lower = lower_case(candidate);
    const bool is_spelt_out = lower.size() >= 4 && typed.starts_with(lower);  // protocol, algorithm
    const std::size_t edits = std::min(edits_between(typed, lower), is_spelt_out ? 2 : fewest);
    if (edits >= fewest) continue;
    fewest = edits;
    nearest = &candidate;
  }
  if (nearest != nullptr) return fmt::format("did you mean '{}'?", *nearest);
  return fmt::format("use one of {}", join_text(known, ", "));
}

}  // namespace weft::detail
