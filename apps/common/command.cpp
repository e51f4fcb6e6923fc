#include "common/command.hpp"

#include <cerrno>
#include <system_error>

namespace weft::app {

void print_result(const Communicator& ranks, const std::string& text) {
  ranks.on_first_rank([&] {
    if (std::fputs(text.c_str(), stdout) != EOF && std::fflush(stdout) == 0) return;
    throw Error(Error::Kind::io, fmt::format("cannot write to stdout: {}; check where it leads",
                                             std::generic_category().message(errno)));
  });
}

void print_note(const Communicator& ranks, const std::string& line) {
  if (ranks.rank() == 0) std::fputs((line + '\n').c_str(), stderr);
}

}  // namespace weft::app
