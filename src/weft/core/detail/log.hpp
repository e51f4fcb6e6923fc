#pragma once

#include <fmt/core.h>

#include <string_view>
#include <utility>

#include "weft/core/messages.hpp"

// The library's only way to the user. All calls are local, and any thread may make them.
namespace weft::detail {

void log_message(Message::Kind kind, std::string_view text) noexcept;

template <class... Args>
void warn(fmt::format_string<Args...> format, Args&&... args) {
  log_message(Message::Kind::warning, fmt::format(format, std::forward<Args>(args)...));
}

/// A line on how the work stands.
template <class... Args>
void note(fmt::format_string<Args...> format, Args&&... args) {
  log_message(Message::Kind::progress, fmt::format(format, std::forward<Args>(args)...));
}

bool is_new_warning(const std::string& text);

/// For what would come again at every save or load.
template <class... Args>
void warn_once(fmt::format_string<Args...> format, Args&&... args) {
  const std::string text = fmt::format(format, std::forward<Args>(args)...);
  if (is_new_warning(text)) log_message(Message::Kind::warning, text);
}

/// Ends the process with status 1, and so the job, without unwinding.
[[noreturn]] void exit_with_error(std::string_view text) noexcept;

/// Whether a program has replaced stderr.
bool has_message_sink();

}  // namespace weft::detail
