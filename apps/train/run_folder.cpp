#include "train/run_folder.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "common/local_tier.hpp"
#include "common/packing.hpp"
#include "common/vectors_file.hpp"
#include "train/report/metrics.hpp"

namespace weft::app {
namespace {

namespace fs = std::filesystem;

std::optional<fs::file_time_type> time_of(const fs::path& path) {
  std::error_code is_absent;
  const fs::file_time_type time = fs::last_write_time(path, is_absent);
  return is_absent ? std::nullopt : std::optional(time);
}

}  // namespace

RunFolder::RunFolder(const Mesh& mesh, fs::path path, const GivenRetention& given,
                     CheckpointsOptions saving)
    : ranks_(mesh.all()), path_(std::move(path)) {
  ranks_.on_first_rank([&] {
    if (!time_of(path_ / "data")) absent_.push_back(path_ / "data");
    for (fs::path folder = path_ / "checkpoints"; folder.has_relative_path() && !time_of(folder);
         folder = folder.parent_path()) {
      absent_.push_back(folder);
    }
    earlier_ = history_of_run(path_);
    had_local_checkpoints_ = may_have_local_checkpoints(path_ / "checkpoints");
  });
  retention_ = choose_retention(ranks_, path_, earlier_, given);
  saving.keep_last = retention_.keep_last;
  saving.keep_every = retention_.keep_every;
  checkpoints_.emplace(mesh, path_ / "checkpoints", saving);
}

RunFolder::~RunFolder() {
  if (checkpoints_) let_go();
}

void RunFolder::close() {
  checkpoints_->flush();
  let_go();
}

void RunFolder::let_go() {
  try {
    check_lock();
  } catch (const Error&) {
    absent_.clear();
  }
  checkpoints_.reset();
  for (const fs::path& folder : absent_) ::rmdir(folder.c_str());
}

fs::path RunFolder::vectors() const {
  return path_ / vectors_file_name;
}

bool RunFolder::has_no_checkpoints() const {
  return checkpoints_->steps().empty() && !had_local_checkpoints();
}

void RunFolder::claim_files() {
  const bool is_new = has_no_checkpoints();
  ranks_.on_first_rank([&] {
    const auto refuse = [](const fs::path& file) {
      bad_input(
          "training would write to '{}', and no run in that folder made it; move it away, or "
          "choose another --out",
          file.string());
    };
    if (is_new && earlier_.is_foreign) refuse(path_ / metrics_file_name);
    vectors_time_ = time_of(vectors());
    if (!vectors_time_ || (!is_new && earlier_.launches.empty())) return;
    const auto has_finished = [](const LaunchRecord& launch) {
      return launch.last_step == launch.total_steps;
    };
    if (std::ranges::none_of(earlier_.launches, has_finished)) refuse(vectors());
    if (!is_new) return;
    print_warning(ranks_,
                  fmt::format("'{}' is from an earlier run, and stays until this one replaces it",
                              vectors().string()));
  });
}

void RunFolder::check_vectors() const {
  check_lock();
  if (const auto time = time_of(vectors()); !time || time == vectors_time_) return;
  bad_input(
      "something else wrote '{}' while this job ran; move it away, and run the same command again",
      vectors().string());
}

bool RunFolder::has_own_pack() const {
  try {
    return earlier_.packs.contains(open_tokens(path_ / "data").fingerprint());
  } catch (const Error&) {
    return false;
  }
}

Tokens RunFolder::pack(const Runtime& runtime, const fs::path& text, PackOptions options) {
  const fs::path folder = path_ / "data";
  bool was_there = false;
  const bool is_new = has_no_checkpoints();
  ranks_.on_first_rank([&] {
    check_lock();
    options.overwrite = is_new && has_own_pack();
    was_there = time_of(folder / "manifest.json").has_value();
  });
  options.overwrite = ranks_.any(ranks_.rank() == 0 && options.overwrite);
  options.before_commit = [&, check = options.before_commit](const PackReport& report) {
    check_lock();
    if (is_new) check(report);
    if (options.overwrite && !has_own_pack())
      bad_input(
          "something else changed '{}' while this job packed; move it away, or choose another "
          "--out",
          folder.string());
  };
  const PackReport report = pack_with_progress(runtime, {text}, folder, options);
  print_note(ranks_, summary_of(report, true));
  Tokens tokens = open_tokens(ranks_, {folder});
  if (ranks_.rank() != 0 || report.reused || (was_there && !options.overwrite)) return tokens;
  if (is_new) {
    note_pack(path_, tokens.fingerprint());
  } else {
    for (const TokenFile& file : tokens.files()) packed_files_.push_back(file.path);
    packed_files_.insert(packed_files_.end(),
                         {folder / "vocabulary.tsv", folder / "manifest.json"});
  }
  return tokens;
}

void RunFolder::take_back_pack() {
  check_lock();
  std::error_code ignored;
  for (const fs::path& file : std::exchange(packed_files_, {})) fs::remove(file, ignored);
}

}  // namespace weft::app
