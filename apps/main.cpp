#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <string_view>

#include "common/command.hpp"
#include "weft/core/version.hpp"

namespace weft::app {
namespace {

struct Command {
  std::string_view group;  // empty for a command of one word
  std::string_view name;
  std::string_view summary;
  ExitStatus (*run)(Runtime&, const Arguments&);
  bool polls_for_stop;
  std::string_view memory_options = {};  // those that decide how much it needs

  [[nodiscard]] int words() const { return group.empty() ? 1 : 2; }

  [[nodiscard]] bool is_named_by(const Arguments& arguments) const {
    if (std::ssize(arguments) < words()) return false;
    return group.empty() ? arguments[0] == name : arguments[0] == group && arguments[1] == name;
  }
};

constexpr std::array commands{
    Command{"", "train", "train word, item or node embeddings, or resume", train_command, true,
            "--dim, --batch or the dp of --mesh"},
    Command{"", "neighbors", "print the words nearest to a word", neighbors_command, false},
    Command{"", "export", "write a run's vectors as word2vec, .npy or safetensors", export_command,
            true},
    Command{"data", "pack", "pack text into token files, or tables into records", data_pack_command,
            true},
    Command{"data", "walks", "pack random walks on a graph, to train on", data_walks_command, true},
    Command{"data", "info", "describe token files or records", data_info_command, false},
    Command{"data", "verify", "check every byte of token files or records", data_verify_command,
            false},
    Command{"data", "cat", "print the blocks that a loader would serve", data_cat_command, false,
            "--block-size"},
    Command{"ckpt", "info", "list what a checkpoint holds", ckpt_info_command, false},
    Command{"ckpt", "verify", "check every byte of a checkpoint", ckpt_verify_command, false},
    Command{"ckpt", "diff", "compare two checkpoints by value", ckpt_diff_command, false},
    Command{"ckpt", "convert", "write a checkpoint in another format", ckpt_convert_command, true},
    Command{"ckpt", "flush", "copy the newest node-local checkpoint to its run", ckpt_flush_command,
            false},
    Command{"", "info", "print versions, placement, groups and NCCL settings", info_command, false},
    Command{"bench", "collectives", "time the collectives on each axis", bench_collectives_command,
            false, "--max-bytes"},
    Command{"bench", "dense", "time gradient sums, AdamW, exact sums and resharding",
            bench_dense_command, false, "--bytes or --values"},
    Command{"bench", "exchange", "time pulls, pushes and table updates", bench_exchange_command,
            false, "--rows, --dim or --ids"},
    Command{"bench", "checkpoint", "time saving and loading", bench_checkpoint_command, false,
            "--bytes"},
    Command{"bench", "tiers", "time local saves, restores and increments", bench_tiers_command,
            false, "--bytes, --rows or --dim"},
    Command{"bench", "data", "time loading batches, or packing", bench_data_command, false,
            "--tokens, --block-size or --rank-batch"},
};

std::string overview() {
  std::string text = "Usage: [mpirun -n RANKS] weft COMMAND [options]\n\nCommands:\n";
  for (const Command& command : commands) {
    const std::string name =
        fmt::format("{}{}{}", command.group, command.group.empty() ? "" : " ", command.name);
    text += fmt::format("  {:<19}{}\n", name, command.summary);
  }
  return text +
         "\n'weft COMMAND --help' lists a command's options; 'weft --version' the version.\n";
}

ExitStatus run_without_command(const Runtime& runtime, const Arguments& arguments) {
  const auto has = [&](std::string_view argument) {
    return std::ranges::find(arguments, argument) != arguments.end();
  };
  if (has("--help") || has("-h") || arguments == Arguments{"help"}) {
    print_result(runtime.world(), overview());
  } else if (has("--version")) {
    print_result(runtime.world(), fmt::format("weft {} ({})\n", version(), runtime.summary()));
  } else if (arguments.empty()) {
    throw Error(Error::Kind::input, "give a command.\n" + overview());
  } else {
    const bool names_a_group =
        arguments.size() > 1 && std::ranges::count(commands, arguments[0], &Command::group) > 0;
    throw Error(Error::Kind::input,
                fmt::format("'{}{}' is not a command.\n{}", arguments[0],
                            names_a_group ? " " + arguments[1] : "", overview()));
  }
  return exit_done;
}

ExitStatus status_for(const std::exception& exception) {
  const auto* const error = dynamic_cast<const Error*>(&exception);
  if (error != nullptr && error->kind() == Error::Kind::input) return exit_bad_input;
  return error != nullptr && error->kind() == Error::Kind::stopped ? exit_resumable : exit_failed;
}

/// Kokkos has no type for it, and between ranks only the text of an exception is left.
bool is_out_of_memory(const std::exception& error) {
  const std::string_view text = error.what();
  const auto* const own = dynamic_cast<const Error*>(&error);
  if (own != nullptr && own->kind() != Error::Kind::internal) return false;
  return dynamic_cast<const std::bad_alloc*>(&error) != nullptr ||
         text.find("failed to allocate") != std::string::npos ||
         text.find("out of memory") != std::string::npos;
}

const Command* command_named_by(Arguments arguments) {
  std::erase_if(arguments, [](const std::string& word) { return word.starts_with("--kokkos-"); });
  const auto* const command = std::ranges::find_if(
      commands, [&](const Command& candidate) { return candidate.is_named_by(arguments); });
  return command == commands.end() ? nullptr : command;
}

ExitStatus run(int argc, char** argv) {
  // A limit on file size should give a message, as a full disk does, and not a core dump.
  std::signal(SIGXFSZ, SIG_IGN);
  // Run alone, Open MPI 4 would start a daemon, which only MPI_Comm_spawn needs.
  ::setenv("OMPI_MCA_ess_singleton_isolated", "1", 0);
  const Command* const command = command_named_by({argv + 1, argv + argc});
  Runtime runtime(
      argc, argv,
      {.catch_stop_signals = command != nullptr && command->polls_for_stop, .connect_later = true});
  try {
    if (command == nullptr) return run_without_command(runtime, {argv + 1, argv + argc});
    return command->run(runtime, {argv + 1 + command->words(), argv + argc});
  } catch (const std::exception& error) {
    if (command != nullptr && is_out_of_memory(error)) {
      const std::string_view options = command->memory_options;
      runtime.report_failure(
          Error(Error::Kind::internal,
                fmt::format("out of memory; {}use more nodes",
                            options.empty() ? "" : fmt::format("lower {}, or ", options))));
    } else {
      runtime.report_failure(error);
    }
    return status_for(error);
  }
}

}  // namespace
}  // namespace weft::app

int main(int argc, char** argv) {
  try {
    return weft::app::run(argc, argv);
  } catch (const std::exception& error) {  // the Runtime itself did not start
    std::fprintf(stderr, "weft: %s\n", weft::printable(error.what()).c_str());
    return weft::app::status_for(error);
  }
}
