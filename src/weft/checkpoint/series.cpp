#include "weft/checkpoint/series.hpp"

#include <algorithm>
#include <charconv>
#include <cstdio>
#include <thread>

#include "weft/checkpoint/checkpoint.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/staging.hpp"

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

detail::File lock_folder(const fs::path& folder, std::chrono::seconds patience) {
  detail::File lock = detail::File::open_or_create(folder / ".lock");
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (!lock.try_lock()) {
    if (std::chrono::steady_clock::now() >= deadline) {
      detail::bad_input("another live job is using '{}'; stop that job, or choose another folder",
                        folder.string());
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  return lock;
}

// Kept for inspection, under a name that is not a step's.
void set_aside(const fs::path& checkpoint, const std::string& reason, std::int64_t restored) {
  fs::path aside = checkpoint;
  do {
    aside += ".damaged";
  } while (detail::path_exists(aside));
  detail::rename_durably(checkpoint, aside);
  const std::string warning =
      fmt::format("weft: WARNING: {}. Went back to step {}; the damaged checkpoint is now '{}'\n",
                  reason, restored, aside.string());
  std::fputs(warning.c_str(), stderr);
}

}  // namespace

struct Checkpoints::Impl {
  Communicator ranks;
  fs::path folder;
  int keep_last;
  std::optional<detail::File> lock = std::nullopt;  // rank 0's
};

Checkpoints::Checkpoints(const Mesh& mesh, const fs::path& folder,
                         const CheckpointsOptions& options)
    : impl_(std::make_unique<Impl>(Impl{mesh.all(), folder, options.keep_last})) {
  impl_->ranks.on_first_rank([&] {
    if (options.keep_last < 0) {
      detail::bad_input("checkpoints: keep_last is {}; use 1 or more, or 0 to keep all",
                        options.keep_last);
    }
    detail::make_directories(folder);
    impl_->lock = lock_folder(folder, options.lock_patience);
    detail::recover_all_in(folder);
  });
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

void Checkpoints::save(std::int64_t step, const State& state) {
  const Communicator& ranks = impl_->ranks;
  const std::int64_t lowest = ranks.all_reduce(step, Reduction::min);
  const std::int64_t highest = ranks.all_reduce(step, Reduction::max);
  if (lowest != highest) {
    detail::bad_input("checkpoints: ranks want to save steps {} and {}; give all the same step",
                      lowest, highest);
  }
  if (step < 0) detail::bad_input("checkpoints: step {} is negative; use 0 or more", step);
  if (const auto saved = steps(); !saved.empty() && step < saved.back()) {
    detail::bad_input(
        "cannot save step {} in '{}', which already holds step {}; resume from that, or start "
        "afresh in another folder",
        step, impl_->folder.string(), saved.back());
  }

  save_checkpoint(ranks, impl_->folder / step_name(step), state);
  ranks.on_first_rank([&] {
    if (impl_->keep_last == 0) return;
    const auto saved = list_steps(impl_->folder);
    for (std::int64_t index = 0; index < std::ssize(saved) - impl_->keep_last; ++index) {
      detail::remove_atomically(impl_->folder / step_name(saved[static_cast<std::size_t>(index)]));
    }
  });
}

std::optional<std::int64_t> Checkpoints::restore_latest(State& state) {
  std::vector<std::pair<fs::path, std::string>> damaged;
  for (auto saved = steps(); !saved.empty(); saved.pop_back()) {
    const fs::path checkpoint = impl_->folder / step_name(saved.back());
    try {
      load_checkpoint(impl_->ranks, checkpoint, state);
    } catch (const Error& error) {
      if (error.kind() != Error::Kind::damaged) throw;
      damaged.emplace_back(checkpoint, error.what());
      continue;
    }
    impl_->ranks.on_first_rank([&] {
      for (const auto& [path, reason] : damaged) set_aside(path, reason, saved.back());
    });
    return saved.back();
  }
  if (damaged.empty()) return std::nullopt;
  detail::damaged(
      "{}. No checkpoint in '{}' is whole; restore one from a backup, or remove them to "
      "start afresh",
      damaged.front().second, impl_->folder.string());
}

}  // namespace weft
