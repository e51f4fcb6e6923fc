#include "weft/core/messages.hpp"

#include <poll.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <system_error>
#include <thread>
#include <vector>

#include "weft/core/detail/io/waiting.hpp"
#include "weft/core/detail/log.hpp"
#include "weft/core/detail/text/join.hpp"
#include "weft/core/detail/text/spelling.hpp"
#include "weft/core/detail/text/utf8.hpp"

namespace weft {
namespace {

struct SinkSlot {
  std::recursive_mutex mutex;  // a sink may cause a message, or replace itself
  std::shared_ptr<MessageSink> sink = std::make_shared<MessageSink>();
  std::atomic<bool> is_set = false;
  std::mutex warnings_mutex;
  std::set<std::string> warnings;
};

// Never destroyed, since destructors of static objects may still have something to say.
SinkSlot& sink_slot() {
  static SinkSlot& slot = *new SinkSlot;
  return slot;
}

// In one write, so that the lines of several ranks do not mix.
void print_on_stderr(const Message& message) {
  constexpr std::array prefixes{"", "weft: warning: ", "weft: WARNING: ", "weft: "};
  const std::string line =
      fmt::format("{}{}\n", prefixes.at(static_cast<std::size_t>(message.kind)), message.text);
  for (pollfd room{STDERR_FILENO, POLLOUT, 0}; ::poll(&room, 1, 500) <= 0;) {
    if (detail::stop_signal_received()) return;
  }
  std::fputs(line.c_str(), stderr);
}

bool give_to_sink(const Message& message) {
  if (!detail::has_message_sink()) return false;
  const std::lock_guard lock(sink_slot().mutex);
  try {
    const std::shared_ptr<MessageSink> sink = sink_slot().sink;
    (*sink)(message);
    return true;
  } catch (...) {
    return false;
  }
}

}  // namespace

MessageSink set_message_sink(MessageSink sink) {
  const std::lock_guard lock(sink_slot().mutex);
  sink_slot().is_set = sink != nullptr;
  // A copy, since the old one may be the caller.
  return *std::exchange(sink_slot().sink, std::make_shared<MessageSink>(std::move(sink)));
}

void send_message(const Message& message) {
  detail::log_message(message.kind, message.text);
}

std::string printable(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const auto [code, bytes] = detail::first_character(text);
    if (code < 0) {
      shown += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    } else if (code < 0x20 || (code >= 0x7f && code < 0xa0)) {
      shown += fmt::format("\\u{:04x}", code);
    } else {
      shown += text.substr(0, bytes);
    }
    text.remove_prefix(bytes);
  }
  return shown;
}

bool detail::is_new_warning(const std::string& text) {
  const std::lock_guard lock(sink_slot().warnings_mutex);
  return sink_slot().warnings.insert(text).second;
}

bool detail::has_message_sink() {
  return sink_slot().is_set;
}

void detail::log_message(Message::Kind kind, std::string_view text) noexcept {
  // An error may be a program's own, of several lines.
  std::vector<std::string> lines;
  for (const std::string_view line : split_at(text, '\n')) lines.push_back(printable(line));
  const std::string shown = join_text(lines, kind == Message::Kind::error ? "\n" : "\\u000a");
  if (!give_to_sink({kind, shown})) print_on_stderr({kind, shown});
}

void detail::exit_with_error(std::string_view text) noexcept {
  const Message message{Message::Kind::error, text};
  // The sink may need a lock that a stalled thread holds, and the job must end all the same.
  const auto give_up_later = [message] {
    std::this_thread::sleep_for(std::chrono::seconds(2));
    print_on_stderr(message);
    std::_Exit(EXIT_FAILURE);
  };
  try {
    if (has_message_sink()) std::thread(give_up_later).detach();
    log_message(message.kind, text);
  } catch (const std::system_error&) {
    print_on_stderr(message);
  }
  std::_Exit(EXIT_FAILURE);
}

}  // namespace weft
