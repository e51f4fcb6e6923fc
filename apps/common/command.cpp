#include "common/command.hpp"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cctype>
#include <cerrno>
#include <cmath>
#include <system_error>

namespace weft::app {

std::string upper_case(std::string text) {
  for (char& byte : text) byte = static_cast<char>(std::toupper(static_cast<unsigned char>(byte)));
  return text;
}

std::string size_text(std::int64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  const int unit = (static_cast<int>(std::bit_width(static_cast<std::uint64_t>(bytes))) - 1) / 10;
  return fmt::format("{:.1f} {}iB", std::ldexp(static_cast<double>(bytes), -10 * unit),
                     "KMGTPE"[unit - 1]);
}

std::string aligned(TextTable rows) {
  std::vector<std::size_t> widths;
  for (auto& row : rows) {
    for (std::string& cell : row) cell = printable(cell);
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t at = 0; at < row.size(); ++at)
      widths[at] = std::max(widths[at], row[at].size());
  }
  std::string text;
  for (const auto& row : rows) {
    for (std::size_t at = 0; at + 1 < row.size(); ++at)
      text += fmt::format("{:<{}}  ", row[at], widths[at]);
    text += row.back() + '\n';
  }
  return text;
}

void print_data(const Communicator& ranks, const std::string& bytes) {
  ranks.on_first_rank([&] {
    if (std::fwrite(bytes.data(), 1, bytes.size(), stdout) == bytes.size() &&
        std::fflush(stdout) == 0)
      return;
    throw Error(Error::Kind::io, fmt::format("cannot write to stdout: {}; check where it leads",
                                             std::generic_category().message(errno)));
  });
}

void print_result(const Communicator& ranks, const std::string& text) {
  std::string shown;
  for (std::size_t start = 0, end = 0; start < text.size(); start = end + 1) {
    end = std::min(text.find('\n', start), text.size());
    shown += printable(std::string_view(text).substr(start, end - start)) + '\n';
  }
  print_data(ranks, shown);
}

void wait_for_stdout(const Runtime& runtime) {
  pollfd room{STDOUT_FILENO, POLLOUT, 0};
  while (runtime.world().any(runtime.world().rank() == 0 && ::poll(&room, 1, 500) <= 0)) {
    if (runtime.stop_requested())
      throw Error(Error::Kind::stopped,
                  "stopped while waiting to print the result; the work is saved");
  }
}

void print_note(const Communicator& ranks, const std::string& line) {
  if (ranks.rank() == 0) send_message({Message::Kind::progress, line});
}

void print_warning(const Communicator& ranks, const std::string& line) {
  if (ranks.rank() == 0) send_message({Message::Kind::warning, line});
}

}  // namespace weft::app
