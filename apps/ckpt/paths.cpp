#include "ckpt/paths.hpp"

#include <charconv>
#include <set>

#include "common/local_tier.hpp"
#include "train/report/history.hpp"
#include "weft/checkpoint/reader.hpp"
#include "weft/core/files.hpp"

namespace weft::app {
namespace {

namespace fs = std::filesystem;

void require_present(const fs::path& path) {
  std::error_code ignored;
  if (!fs::exists(path, ignored)) bad_input("'{}' does not exist; check the path", path.string());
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
  // Vectors that were exported into a run's folder do not make that a checkpoint.
  if (is_checkpoint(path) && history_of_run(path).launches.empty()) return path;
  require_present(path);
  for (const fs::path& series : {path, path / "checkpoints"}) {
    if (const auto saved = checkpoints_in(series); !saved.empty()) return saved.back();
    if (!may_have_local_checkpoints(series)) continue;
    bad_input("'{}' holds no checkpoint yet, but its job's nodes may; see 'weft ckpt flush --help'",
              path.string());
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

fs::path series_of(const fs::path& path) {
  require_present(path);
  for (const fs::path& series : {path, path / "checkpoints"}) {
    if (may_have_local_checkpoints(series) || !checkpoints_in(series).empty()) return series;
  }
  bad_input(
      "'{}' has no step-N folders, and no job has saved it to a local folder; give the --out of a "
      "run, or the folder of a series",
      path.string());
}

}  // namespace

std::vector<fs::path> checkpoints_in(const fs::path& series) {
  std::set<std::int64_t> steps;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(series, ignored)) {
    const std::string name = entry.path().filename();
    std::int64_t step = -1;
    if (name.starts_with("step-"))
      std::from_chars(name.data() + 5, name.data() + name.size(), step);
    if (step >= 0 && name == fmt::format("step-{}", step)) steps.insert(step);
  }
  std::vector<fs::path> paths;
  paths.reserve(steps.size());
  for (const std::int64_t step : steps) paths.push_back(series / fmt::format("step-{}", step));
  return paths;
}

std::string series_at(const Communicator& ranks, const std::string& path) {
  std::string found;
  ranks.on_first_rank([&] { found = series_of(path); });
  return ranks.broadcast(found);
}

std::string checkpoint_at(const Communicator& ranks, const std::string& path) {
  std::string found;
  ranks.on_first_rank([&] { found = resolved(path); });
  return ranks.broadcast(found);
}

}  // namespace weft::app
