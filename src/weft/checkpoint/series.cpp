#include "weft/checkpoint/series.hpp"

#include <algorithm>
#include <charconv>
#include <map>
#include <set>

#include "weft/checkpoint/checkpoint.hpp"
#include "weft/checkpoint/detail/formats/manifest.hpp"
#include "weft/comm/detail/patterns/heartbeat.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/io/output/folder_lock.hpp"
#include "weft/core/detail/io/output/staging.hpp"
#include "weft/core/detail/launch_progress.hpp"
#include "weft/core/detail/log.hpp"

namespace weft {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view step_prefix = "step-";

std::string step_name(std::int64_t step) {
  return fmt::format("{}{}", step_prefix, step);
}

std::vector<std::int64_t> list_steps(const fs::path& folder) {
  std::vector<std::int64_t> steps;
  for (const std::string& name : detail::names_in(folder)) {
    if (!name.starts_with(step_prefix)) continue;
    std::int64_t step = -1;
    std::from_chars(name.data() + step_prefix.size(), name.data() + name.size(), step);
    if (step >= 0 && name == step_name(step)) steps.push_back(step);
  }
  std::ranges::sort(steps);
  return steps;
}

// Kept for inspection, under a name that is not a step's.
void set_aside(const fs::path& checkpoint, const std::string& reason, std::int64_t restored) {
  fs::path aside = checkpoint;
  do {
    aside += ".damaged";
  } while (detail::path_exists(aside));
  detail::rename_durably(checkpoint, aside);
  detail::log_message(Message::Kind::work_lost,
                      fmt::format("{}. Went back to step {}; the damaged checkpoint is now '{}'",
                                  reason, restored, aside.string()));
}

bool is_removable(const fs::path& checkpoint) {
  try {
    detail::require_replaceable(checkpoint);
    return true;
  } catch (const Error& error) {
    if (error.kind() == Error::Kind::io) throw;
    detail::warn("keeping '{}', which holds other files than a checkpoint's, or a damaged manifest",
                 checkpoint.string());
    return false;
  }
}

/// The shapes that each tensor has in the damaged checkpoints.
using Touched = std::map<std::string, std::set<Shape>>;

/// A load that failed may have written to keys, or to rows, that the older checkpoint lacks.
void require_untainted(const CheckpointReader& older, const LoadReport& report,
                       const Touched& touched) {
  if (touched.empty()) return;
  std::vector<std::string> not_overwritten = report.not_in_checkpoint;
  for (const TensorInfo& tensor : older.info().tensors) {
    if (touched.contains(tensor.key) && touched.at(tensor.key) != std::set{tensor.shape} &&
        !std::ranges::binary_search(report.not_requested, tensor.key))
      not_overwritten.push_back(tensor.key);
  }
  for (const std::string& key : not_overwritten) {
    if (!touched.contains(key)) continue;
    detail::damaged(
        "'{}' may hold values of a damaged checkpoint, which has been set aside; start the job "
        "again",
        key);
  }
}

}  // namespace

struct Checkpoints::Impl {
  Communicator ranks;
  fs::path folder;
  CheckpointsOptions options;
  // Rank 0's. It lists the folder once, so that a save costs the same however many are kept.
  std::unique_ptr<detail::FolderLock> lock = nullptr;
  std::int64_t newest = -1;
  std::set<std::int64_t> prunable = {};
  bool has_saved = false;

  LoadReport report = {};
  CheckpointWriter writer{ranks};  // last, so that it finishes under the lock

  /// Finishes an earlier save, and checks that this step may follow.
  void prepare(std::int64_t step) {
    writer.wait();
    ranks.require_same("checkpoints: the step to save", std::to_string(step));
    if (step < 0) detail::bad_input("checkpoints: step {} is negative; use 0 or more", step);
    ranks.on_first_rank([&] {
      lock->check();
      if (step < newest) read_folder();  // someone may have removed that one
      if (step >= newest) return;
      detail::bad_input(
          "cannot save step {} in '{}', which already holds step {}; resume from that, or start "
          "afresh in another folder",
          step, folder.string(), newest);
    });
  }

  void read_folder() {
    const std::vector<std::int64_t> steps = list_steps(folder);
    newest = steps.empty() ? -1 : steps.back();
    prunable = {steps.begin(), steps.end()};
  }

  void after_save(std::int64_t step) {
    lock->check();
    if (std::exchange(newest, step) < step && step > 0) detail::note_work_kept();
    // No earlier job can commit any more.
    if (!std::exchange(has_saved, true)) detail::remove_partial_output(folder, step_prefix);
    if (options.keep_last == 0) return;
    prunable.insert(step);
    if (std::ssize(prunable) > options.keep_last) prune();
  }

  void prune() {
    std::erase_if(prunable, [&](std::int64_t step) {
      return !detail::path_exists(folder / step_name(step));
    });
    for (; std::ssize(prunable) > options.keep_last; prunable.erase(prunable.begin())) {
      const std::int64_t step = *prunable.begin();
      if (options.keep_every != 0 && step % options.keep_every == 0) continue;
      if (is_removable(folder / step_name(step)))
        detail::remove_atomically(folder / step_name(step));
    }
  }

  /// A folder that has gone makes files fail, and the user is better told of the folder.
  template <class Work>
  auto saving(Work work) {
    try {
      return work();
    } catch (const Error& error) {
      if (error.kind() == Error::Kind::io) ranks.on_first_rank([&] { lock->check(); });
      throw;
    }
  }
};

Checkpoints::Checkpoints(const Communicator& ranks, const fs::path& folder,
                         const CheckpointsOptions& options)
    : impl_(std::make_unique<Impl>(Impl{ranks, fs::absolute(folder), options})) {
  const auto take_folder = [&] {
    if (options.keep_last < 0 || options.keep_every < 0) {
      detail::bad_input("checkpoints: keep_last is {} and keep_every is {}; use 0 or more",
                        options.keep_last, options.keep_every);
    }
    detail::make_directories(folder);
    impl_->lock =
        std::make_unique<detail::FolderLock>(impl_->folder / ".lock", options.lock_patience);
    detail::recover_all_in(folder);
    impl_->read_folder();
    detail::note_work_begun();
  };
  std::exception_ptr failure;
  detail::Heartbeat(ranks).run("lock", 0, [&] {
    if (ranks.rank() == 0) failure = detail::failure_of(take_folder);
  });
  ranks.on_first_rank([&] {
    if (failure) std::rethrow_exception(failure);
  });
  impl_->writer.rely_on_lock([impl = impl_.get()] { impl->lock->check(); });
}

Checkpoints::Checkpoints(Checkpoints&&) noexcept = default;
Checkpoints& Checkpoints::operator=(Checkpoints&&) noexcept = default;
Checkpoints::~Checkpoints() = default;

std::vector<std::int64_t> Checkpoints::steps() const {
  const Communicator& ranks = impl_->ranks;
  std::vector<std::int64_t> steps;
  ranks.on_first_rank([&] { steps = list_steps(impl_->folder); });
  steps.resize(ranks.all_reduce(steps.size(), Reduction::max));
  ranks.all_reduce(std::span(steps), Reduction::max);
  return steps;
}

fs::path Checkpoints::path_of(std::int64_t step) const {
  return impl_->folder / step_name(step);
}

void Checkpoints::save(std::int64_t step, const State& state) {
  impl_->saving([&] {
    impl_->prepare(step);
    impl_->writer.save(path_of(step), state);
    impl_->ranks.on_first_rank([&] { impl_->after_save(step); });
  });
}

void Checkpoints::start_save(std::int64_t step, const State& state) {
  impl_->saving([&] {
    impl_->prepare(step);
    impl_->writer.start_save(path_of(step), state,
                             [impl = impl_.get(), step] { impl->after_save(step); });
  });
}

bool Checkpoints::poll() {
  return impl_->saving([&] { return impl_->writer.poll(); });
}

void Checkpoints::wait() {
  impl_->saving([&] { impl_->writer.wait(); });
}

void Checkpoints::check_lock() const {
  if (impl_->lock) impl_->lock->check();
}

const LoadReport& Checkpoints::report() const {
  return impl_->report;
}

std::optional<std::int64_t> Checkpoints::restore_latest(State& state, const LoadOptions& options) {
  return restore_by([&](const CheckpointReader& reader) { return reader.load(state, options); });
}

std::optional<std::int64_t> Checkpoints::restore_latest(
    const std::function<State(const CheckpointInfo&)>& describe, const LoadOptions& options) {
  return restore_by([&](const CheckpointReader& reader) {
    State state = describe(reader.info());
    return reader.load(state, options);
  });
}

std::optional<std::int64_t> Checkpoints::restore_by(
    const std::function<LoadReport(const CheckpointReader&)>& load) {
  wait();
  std::vector<std::pair<fs::path, std::string>> damaged;
  Touched touched;
  for (auto saved = steps(); !saved.empty(); saved.pop_back()) {
    const fs::path checkpoint = path_of(saved.back());
    std::optional<CheckpointReader> reader;
    try {
      impl_->report = load(reader.emplace(impl_->ranks, checkpoint));
    } catch (const Error& error) {
      if (error.kind() != Error::Kind::damaged) throw;
      damaged.emplace_back(checkpoint, error.what());
      for (const TensorInfo& tensor : reader ? reader->info().tensors : std::vector<TensorInfo>())
        touched[tensor.key].insert(tensor.shape);
      continue;
    }
    impl_->ranks.on_first_rank([&] {
      check_lock();
      for (const auto& [path, reason] : damaged) set_aside(path, reason, saved.back());
      impl_->read_folder();
    });
    require_untainted(*reader, impl_->report, touched);
    return saved.back();
  }
  if (damaged.empty()) return std::nullopt;
  detail::damaged(
      "{}. No checkpoint in '{}' is whole; restore one from a backup, or start afresh in "
      "another folder",
      damaged.front().second, impl_->folder.string());
}

}  // namespace weft
