#include "weft/core/progress.hpp"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <utility>

#include "weft/core/detail/log.hpp"

namespace weft {
namespace {

using namespace std::chrono_literals;

void draw_over_line(const std::string& text) {
  std::fputs(("\r\x1b[K" + text).c_str(), stderr);
}

std::string as_duration(double seconds) {
  const auto whole = static_cast<std::int64_t>(std::ceil(std::min(seconds, 1e12)));
  if (whole < 60) return fmt::format("{}s", whole);
  if (whole < 3600) return fmt::format("{}m{:02}s", whole / 60, whole % 60);
  return fmt::format("{}h{:02}m", whole / 3600, whole / 60 % 60);
}

std::size_t terminal_width() {
  winsize size{};
  return ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

// As much bar as fits: a line that wraps cannot be redrawn.
std::string with_bar(const std::string& line, double fraction) {
  const std::size_t columns = terminal_width() - 1;
  constexpr std::size_t frame = 3;
  if (line.size() + frame + 4 > columns) return line.substr(0, columns);
  const std::size_t width = std::min<std::size_t>(columns - line.size() - frame, 30);
  std::string bar(static_cast<std::size_t>(fraction * static_cast<double>(width)), '#');
  bar.resize(width, '.');
  return fmt::format("[{}] {}", bar, line);
}

}  // namespace

Progress::Progress(std::string task, std::int64_t total, std::int64_t done)
    : task_(std::move(task)),
      total_(total),
      done_at_start_(done),
      on_terminal_(::isatty(STDERR_FILENO) == 1) {}

Progress::~Progress() {
  clear();
}

bool Progress::due() const {
  const Clock::duration interval =
      draws_bar() ? 100ms : std::clamp<Clock::duration>((shown_ - start_) / 5, 1s, 60s);
  return Clock::now() - shown_ >= interval;
}

void Progress::show(std::int64_t done, std::string_view details) {
  shown_ = Clock::now();
  const double fraction =
      total_ > 0 ? std::clamp(static_cast<double>(done) / static_cast<double>(total_), 0.0, 1.0)
                 : 0;
  std::string line = task_;
  if (total_ > 0) line += fmt::format(" {:3}%", static_cast<int>(100 * fraction));
  line += fmt::format("  {}", details);
  if (done < total_ && done > done_at_start_) {
    const double seconds = std::chrono::duration<double>(shown_ - start_).count();
    const double seconds_each = seconds / static_cast<double>(done - done_at_start_);
    line +=
        fmt::format("  {} left", as_duration(seconds_each * static_cast<double>(total_ - done)));
  }
  if (!draws_bar()) return detail::log_message(Message::Kind::progress, line);
  bar_is_drawn_ = true;
  draw_over_line(with_bar(line, fraction));
}

void Progress::clear() {
  if (std::exchange(bar_is_drawn_, false)) draw_over_line("");
}

bool Progress::draws_bar() const {
  return on_terminal_ && !detail::has_message_sink();
}

}  // namespace weft
