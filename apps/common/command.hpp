#pragma once

#include <fmt/core.h>

#include <cstdio>
#include <string>
#include <utility>
#include <vector>

#include "weft/comm/runtime.hpp"
#include "weft/core/messages.hpp"

namespace weft::app {

enum ExitStatus : int {
  exit_done = 0,
  exit_failed = 1,
  exit_bad_input = 2,
  exit_resumable = 75,
};

using Arguments = std::vector<std::string>;

// The subcommands. All ranks call one with the same arguments: those after its name. One that
// moves Views calls `Runtime::connect`.
ExitStatus info_command(Runtime& runtime, const Arguments& arguments);
ExitStatus bench_collectives_command(Runtime& runtime, const Arguments& arguments);
ExitStatus bench_dense_command(Runtime& runtime, const Arguments& arguments);
ExitStatus bench_exchange_command(Runtime& runtime, const Arguments& arguments);
ExitStatus bench_checkpoint_command(Runtime& runtime, const Arguments& arguments);
ExitStatus bench_tiers_command(Runtime& runtime, const Arguments& arguments);
ExitStatus ckpt_info_command(Runtime& runtime, const Arguments& arguments);
ExitStatus ckpt_verify_command(Runtime& runtime, const Arguments& arguments);
ExitStatus ckpt_diff_command(Runtime& runtime, const Arguments& arguments);
ExitStatus ckpt_convert_command(Runtime& runtime, const Arguments& arguments);
ExitStatus ckpt_flush_command(Runtime& runtime, const Arguments& arguments);
ExitStatus train_command(Runtime& runtime, const Arguments& arguments);
ExitStatus neighbors_command(Runtime& runtime, const Arguments& arguments);
ExitStatus export_command(Runtime& runtime, const Arguments& arguments);
ExitStatus data_pack_command(Runtime& runtime, const Arguments& arguments);
ExitStatus data_walks_command(Runtime& runtime, const Arguments& arguments);
ExitStatus data_info_command(Runtime& runtime, const Arguments& arguments);
ExitStatus data_verify_command(Runtime& runtime, const Arguments& arguments);
ExitStatus data_cat_command(Runtime& runtime, const Arguments& arguments);
ExitStatus bench_data_command(Runtime& runtime, const Arguments& arguments);

template <class... Args>
[[noreturn]] void bad_input(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(Error::Kind::input, printable(fmt::format(format, std::forward<Args>(args)...)));
}

/// Of ASCII letters, for comparing names that people type.
std::string upper_case(std::string text);

/// Such as "1.5 MiB".
std::string size_text(std::int64_t bytes);

/// Rows of cells.
using TextTable = std::vector<std::vector<std::string>>;

/// A line for each row, in columns.
std::string aligned(TextTable rows);

/// Writes to stdout from rank 0. Collective: if that fails, it is an Error on all ranks.
void print_data(const Communicator& ranks, const std::string& bytes);

/// The same, with no control characters but line ends.
void print_result(const Communicator& ranks, const std::string& text);

/// For commands that catch stop signals, so that a stalled reader cannot outlast one. Collective.
void wait_for_stdout(const Runtime& runtime);

/// Both write a line for the person watching to stderr, from rank 0. Local.
void print_note(const Communicator& ranks, const std::string& line);
void print_warning(const Communicator& ranks, const std::string& line);

}  // namespace weft::app
