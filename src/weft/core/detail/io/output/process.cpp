#include "weft/core/detail/io/output/process.hpp"

#include <unistd.h>

#include <array>
#include <cerrno>
#include <charconv>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <optional>

#include "weft/core/detail/encoding/checksum.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/text/spelling.hpp"

// An id has hashes of the host name and of the kernel's table of processes, the pid, and a hash of
// the start time, since pids are reused.
namespace weft::detail {
namespace {

std::string short_hash(std::string_view text) {
  return checksum(text).substr(0, 8);
}

std::string first_line_of(const std::string& path) {
  std::string line;
  std::getline(std::ifstream(path), line);
  return line;
}

std::string process_table() {
  std::error_code ignored;
  return short_hash(first_line_of("/proc/sys/kernel/random/boot_id") +
                    std::filesystem::read_symlink("/proc/self/ns/pid", ignored).string());
}

/// Empty for a zombie; nothing if /proc does not show it. The fields are those of proc(5).
std::optional<std::string> start_of_process(pid_t pid) {
  const std::string line = first_line_of(fmt::format("/proc/{}/stat", pid));
  const auto fields = split_at(std::string_view(line).substr(line.rfind(')') + 1), ' ');
  if (fields.size() <= 20) return std::nullopt;
  return fields[1] == "Z" ? "" : short_hash(fields[20]);
}

}  // namespace

std::string host_name() {
  std::array<char, 256> name{};
  ::gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::string own_process_id() {
  return fmt::format("{}{}{:06x}{}", short_hash(host_name()), process_table(), ::getpid(),
                     start_of_process(::getpid()).value_or("00000000"));
}

Liveness liveness_of(std::string_view text) {
  if (text.size() < process_id_digits || text.substr(8, 8) != process_table())
    return Liveness::unknown;
  pid_t pid = 0;
  std::from_chars(text.data() + 16, text.data() + 22, pid, 16);
  if (pid <= 0) return Liveness::unknown;
  const std::optional<std::string> start = start_of_process(pid);
  if (start == text.substr(22, 8)) return Liveness::alive;
  const bool has_ended = start || (::kill(pid, 0) != 0 && errno == ESRCH);
  // Clones of one virtual machine share their boot id.
  return has_ended && text.starts_with(short_hash(host_name())) ? Liveness::ended
                                                                : Liveness::unknown;
}

}  // namespace weft::detail
