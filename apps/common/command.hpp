#pragma once

#include <fmt/core.h>

#include <cstdio>
#include <string>
#include <utility>
#include <vector>

#include "weft/comm/runtime.hpp"

namespace weft::app {

enum ExitStatus : int {
  exit_done = 0,
  exit_failed = 1,
  exit_bad_input = 2,
  exit_resumable = 75,
};

using Arguments = std::vector<std::string>;

// The subcommands. All ranks call one with the same arguments: those after its name.
ExitStatus train_command(const Runtime& runtime, const Arguments& arguments);
ExitStatus neighbors_command(const Runtime& runtime, const Arguments& arguments);
ExitStatus data_pack_command(const Runtime& runtime, const Arguments& arguments);

template <class... Args>
[[noreturn]] void bad_input(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(Error::Kind::input, fmt::format(format, std::forward<Args>(args)...));
}

/// Writes a result to stdout from rank 0. Collective: if that fails, it is an Error on all ranks.
void print_result(const Communicator& ranks, const std::string& text);

/// Writes a line for the person watching to stderr, from rank 0. Local.
void print_note(const Communicator& ranks, const std::string& line);

}  // namespace weft::app
