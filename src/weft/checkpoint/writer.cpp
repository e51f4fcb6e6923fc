#include "weft/checkpoint/writer.hpp"

#include <future>
#include <optional>

#include "weft/checkpoint/detail/saving/shard_writer.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/io/output/staging.hpp"
#include "weft/core/detail/kernels/profile_region.hpp"
#include "weft/core/detail/log.hpp"
#include "weft/reshard/detail/recorded_settings.hpp"
#include "weft/state/detail/device_memory.hpp"

namespace weft {

namespace fs = std::filesystem;
using detail::FlatState;

// Threads never communicate. A save in the background has two stages, and the ranks agree on the
// end of each: all write their files, and then rank 0 writes the manifest and renames the folder.
struct CheckpointWriter::Impl {
  enum class Stage { idle, writing, committing };

  explicit Impl(Communicator group) : ranks(std::move(group)) {}
  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;

  ~Impl() {
    if (std::uncaught_exceptions() > exceptions_at_start) {
      if (stage == Stage::writing && ranks.rank() == 0)
        detail::warn("dropping the unfinished checkpoint '{}'", partial.string());
      return;
    }
    try {
      advance(true);
    } catch (const std::exception& error) {
      detail::exit_with_error(error.what());
    }
  }

  /// Checks everything, and then makes the hidden folder.
  void prepare(const fs::path& folder, const State& state, std::optional<FlatState>& flat) {
    advance(true);
    ranks.together([&] {
      detail::wait_for_kernels();
      manifest.values =
          flat.emplace(detail::contents_of(state), FlatState::Use::save).shared_values();
      detail::wait_for_kernels();  // those of the factories
    });
    detail::require_same_values(ranks, manifest.values);
    add_recorded_settings(ranks, *flat, manifest.values.settings);
    plan.update(ranks, flat->items);
    ranks.on_first_rank([&] {
      if (check_lock) check_lock();
      if (!check_lock || detail::path_exists(folder)) detail::recover(folder);
      detail::require_replaceable(folder);
      staged.emplace(folder, detail::require_replaceable);
    });
    partial = ranks.broadcast(staged ? staged->path().string() : "");
  }

  /// Drops the save if it has failed on any rank.
  void agree(const std::exception_ptr& failure, bool is_of_first_rank = false) {
    try {
      if (is_of_first_rank) {
        ranks.on_first_rank([&] {
          if (failure) std::rethrow_exception(failure);
        });
      } else {
        ranks.throw_if_any_failed(failure);
      }
    } catch (const Error&) {
      stage = Stage::idle;
      staged.reset();
      throw;
    }
  }

  void gather_records() { manifest.files = detail::gather_records(ranks, records); }

  void commit() {
    detail::finish_checkpoint(partial, plan, ranks.size(), manifest);
    if (check_lock) check_lock();
    staged->commit();
    staged.reset();
  }

  /// Returns whether the save has ended.
  bool advance(bool waits) {
    while (stage != Stage::idle) {
      const bool is_busy =
          thread.valid() && thread.wait_for(std::chrono::seconds(0)) != std::future_status::ready;
      if (!waits && ranks.any(is_busy)) return false;
      detail::DeferredFailure failure;
      if (thread.valid()) failure.attempt([&] { thread.get(); });
      agree(failure.get(), stage == Stage::committing);
      stage = stage == Stage::writing ? Stage::committing : Stage::idle;
      if (stage == Stage::idle) break;
      gather_records();
      run_in_background(ranks.rank() == 0, [this] {
        commit();
        if (then) then();
      });
    }
    return true;
  }

  template <class Work>
  void run_in_background(bool has_work, Work work) {
    detail::DeferredFailure failure;
    if (has_work) failure.attempt([&] { thread = std::async(std::launch::async, work); });
    if (!failure.get()) return;
    std::promise<void> unstarted;
    unstarted.set_exception(failure.get());
    thread = unstarted.get_future();
  }

  Communicator ranks;
  detail::SavePlan plan;
  detail::Snapshot snapshot;
  detail::Manifest manifest;
  detail::FileRecords records;
  std::optional<detail::StagedDirectory> staged;  // rank 0's
  fs::path partial;
  std::function<void()> then;
  std::function<void()> check_lock;
  Stage stage = Stage::idle;
  int exceptions_at_start = std::uncaught_exceptions();
  std::future<void> thread;  // last, so that it is joined before what it uses goes
};

CheckpointWriter::CheckpointWriter(const Communicator& ranks)
    : impl_(std::make_unique<Impl>(ranks)) {}
CheckpointWriter::CheckpointWriter(CheckpointWriter&&) noexcept = default;
CheckpointWriter& CheckpointWriter::operator=(CheckpointWriter&&) noexcept = default;
CheckpointWriter::~CheckpointWriter() = default;

void CheckpointWriter::save(const fs::path& folder, const State& state) {
  const detail::ProfileRegion region("weft::checkpoint::save");
  std::optional<FlatState> flat;
  impl_->prepare(folder, state, flat);
  detail::DeferredFailure failure;
  impl_->records = detail::write_shards(impl_->partial, impl_->plan, *flat, failure);
  impl_->agree(failure.get());
  impl_->gather_records();
  if (impl_->ranks.rank() == 0) failure.attempt([&] { impl_->commit(); });
  impl_->agree(failure.get(), true);
}

void CheckpointWriter::start_save(const fs::path& folder, const State& state) {
  start_save(folder, state, nullptr);
}

void CheckpointWriter::start_save(const fs::path& folder, const State& state,
                                  std::function<void()> then) {
  const detail::ProfileRegion region("weft::checkpoint::start_save");
  std::optional<FlatState> flat;
  impl_->prepare(folder, state, flat);
  detail::DeferredFailure failure;
  impl_->snapshot.capture(impl_->plan, *flat, failure);
  impl_->agree(failure.get());
  impl_->then = std::move(then);
  impl_->stage = Impl::Stage::writing;
  impl_->run_in_background(true, [impl = impl_.get()] {
    impl->records = impl->snapshot.write(impl->partial, impl->plan);
  });
}

void CheckpointWriter::rely_on_lock(std::function<void()> check_lock) {
  impl_->check_lock = std::move(check_lock);
}

bool CheckpointWriter::poll() {
  return impl_->advance(false);
}

void CheckpointWriter::wait() {
  impl_->advance(true);
}

}  // namespace weft
