#pragma once

#include <optional>
#include <string_view>
#include <vector>

namespace weft::detail {

/// In a pattern, `*` stands for any text, and all else for itself. If the whole of `text` matches,
/// returns what each `*` took: as little as it can, from the first on. Never backtracks.
inline std::optional<std::vector<std::string_view>> match(std::string_view pattern,
                                                          std::string_view text) {
  std::vector<std::string_view> taken;
  for (bool is_first = true;; is_first = false) {
    const std::size_t star = pattern.find('*');
    const std::string_view literal = pattern.substr(0, star);
    std::size_t at = text.find(literal);
    if (star == std::string_view::npos)
      at = text.ends_with(literal) ? text.size() - literal.size() : std::string_view::npos;
    if (at == std::string_view::npos || (is_first && at > 0)) return std::nullopt;
    if (!is_first) taken.push_back(text.substr(0, at));
    if (star == std::string_view::npos) return taken;
    text.remove_prefix(at + literal.size());
    pattern.remove_prefix(star + 1);
  }
}

}  // namespace weft::detail
