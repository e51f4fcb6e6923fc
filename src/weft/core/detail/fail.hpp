#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <utility>

#include "weft/core/error.hpp"

namespace weft::detail {

/// Out of line, since there are hundreds of callers.
[[noreturn]] void throw_formatted(Error::Kind kind, fmt::string_view format, fmt::format_args args);

template <class... Args>
[[noreturn]] void fail(Error::Kind kind, fmt::format_string<Args...> format, Args&&... args) {
  throw_formatted(kind, format, fmt::make_format_args(args...));
}

template <class... Args>
[[noreturn]] void bad_input(fmt::format_string<Args...> format, Args&&... args) {
  throw_formatted(Error::Kind::input, format, fmt::make_format_args(args...));
}

template <class... Args>
[[noreturn]] void damaged(fmt::format_string<Args...> format, Args&&... args) {
  throw_formatted(Error::Kind::damaged, format, fmt::make_format_args(args...));
}

}  // namespace weft::detail
