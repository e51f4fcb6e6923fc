#include "weft/checkpoint/series.hpp"

#include <algorithm>

#include "weft/checkpoint/detail/loading/load_state.hpp"
#include "weft/checkpoint/detail/series/increments.hpp"
#include "weft/checkpoint/detail/series/restoring.hpp"
#include "weft/checkpoint/detail/series/steps.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/io/waiting.hpp"
#include "weft/core/detail/kernels/profile_region.hpp"

namespace weft {

namespace fs = std::filesystem;

struct Checkpoints::Impl {
  Impl(const Communicator& group, const fs::path& folder, const CheckpointsOptions& options)
      : ranks(group),
        shared(group, folder, options),
        local(detail::LocalTier::open(group, shared, options)) {
    // A twin's file takes the room of a copy, which parity is there to save.
    if (local && !options.parity) plan = detail::SavePlan(local->stores().placement().group_of);
    if (ranks.any(options.incremental)) increments.emplace(ranks, plan);
  }

  void save(std::int64_t step, const State& state, bool waits) {
    local ? local->advance_save(true) : shared.advance(true);
    require_next(step);
    detail::CheckpointDraft draft(ranks, state, plan);
    const detail::FolderWriter::Then then = add_to_chain(step, draft);
    if (!local && !has_left_local_tier) {
      ranks.on_first_rank([&] { detail::LocalHistory::remove(shared.path()); });
      has_left_local_tier = true;
    }
    if (!local && waits) return shared.save(step, draft, then);
    snapshot.capture(ranks, *draft.plan, *draft.flat);
    if (!local) {
      return shared.start(
          step, draft.manifest, [this](const fs::path& partial) { return snapshot.write(partial); },
          then);
    }
    const bool is_stopping = ranks.any(detail::stop_signal_received());
    local->start_save(step, draft.manifest, snapshot, is_stopping || shared.keeps_for_good(step),
                      then);
    if (waits) local->advance_save(true);
    local->advance_flush(waits && is_stopping);
  }

  void require_next(std::int64_t step) {
    ranks.require_same("checkpoints: the step to save", std::to_string(step));
    if (step < 0) detail::bad_input("checkpoints: step {} is negative; use 0 or more", step);
    shared.require_next(step);
    if (local) local->require_next(step);
  }

  /// Makes the draft an increment, if it may be one. Returns what is to follow its save.
  detail::FolderWriter::Then add_to_chain(std::int64_t step, detail::CheckpointDraft& draft) {
    if (!increments) return [](const detail::Manifest&) {};
    const auto is_there = [&](std::int64_t link) {
      return ranks.rank() != 0 || detail::is_folder(shared.path_of(link));
    };
    const bool may_follow = !chain.empty() && chain.back() < step && !shared.keeps_for_good(step) &&
                            (local ? local->has_chain() : std::ranges::all_of(chain, is_there));
    if (increments->reduce(draft, may_follow)) {
      draft.manifest.parent = {detail::step_name(chain.back()), last_checksum};
    } else {
      chain.clear();
    }
    chain.push_back(step);
    return [this](const detail::Manifest& manifest) {
      last_checksum = detail::checksum(text_of(manifest));
    };
  }

  bool advance(bool waits) {
    if (!local) return shared.advance(waits);
    const bool has_saved = local->advance_save(waits);
    return (local->advance_flush(waits) || !local->flushes_next()) && has_saved;
  }

  /// A folder that has gone makes files fail, and the user is better told of the folder.
  template <class Work>
  auto saving(Work work) {
    try {
      return work();
    } catch (const Error& error) {
      chain.clear();
      if (error.kind() == Error::Kind::io) ranks.on_first_rank([&] { shared.check_lock(); });
      throw;
    }
  }

  std::optional<std::int64_t> restore(const detail::LoadCheckpoint& load) {
    saving([&] { advance(true); });
    chain.clear();
    auto restored = detail::restore_newest(ranks, shared, local.get(), load);
    if (!restored) return std::nullopt;
    report = std::move(restored->second);
    return restored->first;
  }

  Communicator ranks;
  LoadReport report;
  detail::SavePlan plan;
  std::optional<detail::Increments> increments;
  std::vector<std::int64_t> chain;  // the steps since the last base, that too
  std::string last_checksum;        // rank 0's
  bool has_left_local_tier = false;
  detail::Snapshot snapshot;

  // Last, so that they finish before what they use goes.
  detail::SeriesFolder shared;
  std::unique_ptr<detail::LocalTier> local;
};

Checkpoints::Checkpoints(const Communicator& ranks, const fs::path& folder,
                         const CheckpointsOptions& options)
    : impl_(std::make_unique<Impl>(ranks, folder, options)) {}

Checkpoints::Checkpoints(Checkpoints&&) noexcept = default;
Checkpoints& Checkpoints::operator=(Checkpoints&&) noexcept = default;
Checkpoints::~Checkpoints() = default;

std::vector<std::int64_t> Checkpoints::steps() const {
  return impl_->shared.steps();
}

fs::path Checkpoints::path_of(std::int64_t step) const {
  return impl_->shared.path_of(step);
}

void Checkpoints::save(std::int64_t step, const State& state) {
  const detail::ProfileRegion region("weft::checkpoint::save");
  impl_->saving([&] { impl_->save(step, state, true); });
}

void Checkpoints::start_save(std::int64_t step, const State& state) {
  const detail::ProfileRegion region("weft::checkpoint::start_save");
  impl_->saving([&] { impl_->save(step, state, false); });
}

bool Checkpoints::poll() {
  return impl_->saving([&] { return impl_->advance(false); });
}

void Checkpoints::wait() {
  impl_->saving([&] { impl_->advance(true); });
}

std::optional<std::int64_t> Checkpoints::flush() {
  wait();
  if (impl_->local) impl_->saving([&] { impl_->local->flush(); });
  const std::int64_t newest = impl_->shared.newest();
  return newest < 0 ? std::nullopt : std::optional(newest);
}

void Checkpoints::check_lock() const {
  impl_->shared.check_lock();
}

const LoadReport& Checkpoints::report() const {
  return impl_->report;
}

std::optional<std::int64_t> Checkpoints::restore_latest(State& state, const LoadOptions& options) {
  return impl_->restore(
      [&](detail::OpenCheckpoint& open) { return load_state(open, state, options); });
}

std::optional<std::int64_t> Checkpoints::restore_latest(
    const std::function<State(const CheckpointInfo&)>& state_for, const LoadOptions& options) {
  return impl_->restore([&](detail::OpenCheckpoint& open) {
    State state = state_for(open.info());
    return load_state(open, state, options);
  });
}

}  // namespace weft
