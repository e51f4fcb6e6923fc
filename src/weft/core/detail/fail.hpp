#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <utility>

#include "weft/core/error.hpp"

namespace weft::detail {

template <class... Args>
[[noreturn]] void fail(Error::Kind kind, fmt::format_string<Args...> format, Args&&... args) {
  throw Error(kind, fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
[[noreturn]] void bad_input(fmt::format_string<Args...> format, Args&&... args) {
  fail(Error::Kind::input, format, std::forward<Args>(args)...);
}

template <class... Args>
[[noreturn]] void damaged(fmt::format_string<Args...> format, Args&&... args) {
  fail(Error::Kind::damaged, format, std::forward<Args>(args)...);
}

}  // namespace weft::detail
