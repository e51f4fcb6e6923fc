#include "ckpt/paths.hpp"

#include <charconv>
#include <filesystem>
#include <optional>

#include "common/command.hpp"
#include "weft/checkpoint/reader.hpp"
#include "weft/core/files.hpp"

namespace weft::app {
namespace {

namespace fs = std::filesystem;

std::optional<fs::path> newest_in(const fs::path& series) {
  std::int64_t newest = -1;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(series, ignored)) {
    const std::string name = entry.path().filename();
    std::int64_t step = -1;
    if (name.starts_with("step-"))
      std::from_chars(name.data() + 5, name.data() + name.size(), step);
    if (name == fmt::format("step-{}", step)) newest = std::max(newest, step);
  }
  return newest < 0 ? std::nullopt : std::optional(series / fmt::format("step-{}", newest));
}

/// The one word in a file that names the newest checkpoint; or nothing, if there is no such file.
std::string word_in(const fs::path& file) {
  std::error_code ignored;
  if (!fs::is_regular_file(file, ignored)) return {};
  std::string word = read_text(file, 4096);
  std::erase_if(word,
                [](char letter) { return letter == ' ' || letter == '\t' || letter == '\n'; });
  if (word.empty() || word.find_first_of("/.") != std::string::npos)
    bad_input("'{}' names no checkpoint; give the path of one", file.string());
  return word;
}

fs::path resolved(const fs::path& path) {
  if (is_checkpoint(path)) return path;
  std::error_code ignored;
  if (!fs::exists(path, ignored)) bad_input("'{}' does not exist; check the path", path.string());
  for (const fs::path& series : {path, path / "checkpoints"}) {
    if (const auto newest = newest_in(series)) return *newest;
  }
  if (const std::string step = word_in(path / "latest_checkpointed_iteration.txt"); !step.empty())
    return resolved(path / (step == "release" ? step : fmt::format("iter_{:0>7}", step)));
  if (const std::string commit = word_in(path / "refs/main"); !commit.empty())
    return resolved(path / "snapshots" / commit);
  bad_input(
      "'{}' is not a checkpoint, and holds none; give a folder with a manifest.json, a .metadata, "
      "safetensors files or step-N folders, or a file of weights",
      path.string());
}

}  // namespace

std::string checkpoint_at(const Communicator& ranks, const std::string& path) {
  std::string found;
  ranks.on_first_rank([&] { found = resolved(path); });
  return ranks.broadcast(found);
}

}  // namespace weft::app
