#pragma once

#include <string>
#include <string_view>
#include <type_traits>

namespace weft::detail {

/// Of integers or of texts. `fmt::join` would add seconds to every source that uses it.
template <class Range>
std::string join_text(const Range& items, std::string_view separator) {
  std::string text;
  std::string_view before;
  for (const auto& item : items) {
    text += before;
    before = separator;
    if constexpr (std::is_integral_v<std::remove_cvref_t<decltype(item)>>) {
      text += std::to_string(item);
    } else {
      text += item;
    }
  }
  return text;
}

}  // namespace weft::detail
