#include "weft/checkpoint/detail/series/series_folder.hpp"

#include "weft/checkpoint/detail/series/steps.hpp"
#include "weft/comm/detail/patterns/heartbeat.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/launch_progress.hpp"
#include "weft/core/detail/log.hpp"

namespace weft::detail {

namespace fs = std::filesystem;

SeriesFolder::SeriesFolder(const Communicator& ranks, const fs::path& folder,
                           const CheckpointsOptions& options)
    : ranks_(ranks),
      folder_(fs::absolute(folder)),
      retention_(folder_, options.keep_last, options.keep_every),
      writer_(ranks, [this] { check_lock(); }) {
  const auto take_folder = [&] {
    if (options.keep_last < 0 || options.keep_every < 0) {
      bad_input("checkpoints: keep_last is {} and keep_every is {}; use 0 or more",
                options.keep_last, options.keep_every);
    }
    make_directories(folder);
    lock_ = std::make_unique<FolderLock>(folder_ / ".lock", options.lock_patience);
    recover_all_in(folder);
    read_folder();
    note_work_begun();
  };
  std::exception_ptr failure;
  Heartbeat(ranks).run("lock", 0, [&] {
    if (ranks.rank() == 0) failure = failure_of(take_folder);
  });
  ranks.on_first_rank([&] {
    if (failure) std::rethrow_exception(failure);
  });
}

fs::path SeriesFolder::path_of(std::int64_t step) const {
  return folder_ / step_name(step);
}

void SeriesFolder::check_lock() const {
  if (lock_) lock_->check();
}

std::vector<std::int64_t> SeriesFolder::steps() const {
  std::vector<std::int64_t> steps;
  ranks_.on_first_rank([&] { steps = list_steps(folder_); });
  steps.resize(ranks_.all_reduce(steps.size(), Reduction::max));
  ranks_.all_reduce(std::span(steps), Reduction::max);
  return steps;
}

std::int64_t SeriesFolder::newest() const {
  const std::vector<std::int64_t> all = steps();
  return all.empty() ? -1 : all.back();
}

bool SeriesFolder::holds(std::int64_t step, const std::string& checksum) const {
  bool is_there = false;
  ranks_.on_first_rank([&] {
    try {
      is_there =
          detail::checksum(read_checkpoint_manifest(readable_path(path_of(step)))) == checksum;
    } catch (const Error& error) {
      if (error.kind() == Error::Kind::io) throw;
    }
  });
  return ranks_.any(is_there);
}

void SeriesFolder::require_next(std::int64_t step) {
  ranks_.on_first_rank([&] {
    check_lock();
    if (!writer_.is_idle()) return;     // a flush, and the local tier has checked the step
    if (step < newest_) read_folder();  // someone may have removed that one
    if (step >= newest_) return;
    bad_input(
        "cannot save step {} in '{}', which already holds step {}; resume from that, or start "
        "afresh in another folder",
        step, folder_.string(), newest_);
  });
}

// Kept for inspection, under names that are not a step's.
void SeriesFolder::set_aside(const Faults& damaged, std::int64_t restored) {
  ranks_.on_first_rank([&] {
    check_lock();
    for (const auto& entry : damaged) {
      fs::path aside = path_of(entry.first);
      do {
        aside += ".damaged";
      } while (path_exists(aside));
      rename_durably(path_of(entry.first), aside);
      log_message(Message::Kind::work_lost,
                  fmt::format("{}. Went back to step {}; the damaged checkpoint is now '{}'",
                              entry.second, restored, aside.string()));
    }
    read_folder();
  });
}

void SeriesFolder::save(std::int64_t step, const CheckpointDraft& draft, FolderWriter::Then then) {
  writer_.save(path_of(step), draft, after_save(step, std::move(then)));
}

void SeriesFolder::start(std::int64_t step, Manifest manifest, FolderWriter::WriteFiles write,
                         FolderWriter::Then then) {
  writer_.start(path_of(step), std::move(manifest), std::move(write),
                after_save(step, std::move(then)));
}

void SeriesFolder::read_folder() {
  const std::vector<std::int64_t> steps = list_steps(folder_);
  newest_ = steps.empty() ? -1 : steps.back();
  retention_.reset(steps);
}

FolderWriter::Then SeriesFolder::after_save(std::int64_t step, FolderWriter::Then then) {
  return [this, step, then = std::move(then)](const Manifest& manifest) {
    check_lock();
    if (newest_ < step && step > 0) note_work_kept();
    newest_ = std::max(newest_, step);
    if (then) then(manifest);
    // No earlier job can commit any more.
    if (!std::exchange(has_saved_, true)) remove_partial_output(folder_, step_prefix);
    retention_.prune_after(step, manifest);
  };
}

}  // namespace weft::detail
