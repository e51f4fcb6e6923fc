#include "weft/checkpoint/detail/tiers/local_tier.hpp"

#include <cstdlib>
#include <random>

#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/launch_progress.hpp"
#include "weft/core/detail/log.hpp"

namespace weft::detail {
namespace {

namespace fs = std::filesystem;

/// Collective.
std::string new_launch_id(const Communicator& ranks) {
  std::random_device source;
  return ranks.broadcast(fmt::format("{:08x}{:08x}", source(), source()));
}

}  // namespace

std::unique_ptr<LocalTier> LocalTier::open(const Communicator& ranks, SeriesFolder& shared,
                                           const CheckpointsOptions& options) {
  const char* const variable = std::getenv("WEFT_LOCAL_DIR");
  const fs::path local_dir = options.local_dir.value_or(variable != nullptr ? variable : "");
  if (!ranks.any(!local_dir.empty())) return nullptr;
  ranks.require_same(
      "checkpoints: flush_every, keep_every and parity",
      fmt::format("{}, {} and {}", options.flush_every, options.keep_every, options.parity));
  ranks.together([&] {
    if (options.flush_every < 0)
      bad_input("checkpoints: flush_every is {}; use 0 or more", options.flush_every);
    if (local_dir.empty()) {
      bad_input(
          "checkpoints: other ranks have a local folder, and this one has none; set "
          "WEFT_LOCAL_DIR on all ranks or none");
    }
    std::error_code is_absent;
    if (fs::exists(local_dir, is_absent) && !is_folder(local_dir))
      bad_input("the local folder '{}' is a file; choose another path", local_dir.string());
  });
  if (ranks.rank() == 0)
    note_local_tier(shared.path(), options.local_dir ? fs::absolute(local_dir) : fs::path());
  return std::make_unique<LocalTier>(ranks, shared, local_dir, options);
}

LocalTier::LocalTier(const Communicator& ranks, SeriesFolder& shared, const fs::path& local_dir,
                     const CheckpointsOptions& options)
    : ranks_(ranks),
      shared_(shared),
      flush_every_(options.flush_every),
      stores_(ranks, local_dir, shared.path()),
      writer_(stores_, options.parity) {}

LocalTier::~LocalTier() {
  if (std::uncaught_exceptions() > exceptions_at_start_) return;
  try {
    close();
  } catch (const std::exception& error) {
    exit_with_error(error.what());
  }
}

void LocalTier::close() {
  advance_save(true);
  flusher_.advance(true);
  if (newest_ && may_clear_) flush();
  bool is_all_abandoned = false;
  ranks_.on_first_rank([&] {
    if (may_clear_) {
      shared_.check_lock();
      LocalHistory::remove(shared_.path());
    }
    is_all_abandoned =
        !failure_of([&] { shared_.check_lock(); }) && !LocalHistory::exists(shared_.path());
  });
  if (ranks_.any(is_all_abandoned)) stores_.keep_only({});
  stores_.remove_if_empty();
  ranks_.barrier();  // before the next job can have the lock
}

bool LocalTier::has_chain() const {
  return !chain_.empty() && std::ranges::all_of(chain_, [](const auto& link) {
    return is_folder(link->folder()) || !link->stores->is_leader();
  });
}

// A job that has not restored keeps the newest checkpoint all the same, until it has one of its
// own.
void LocalTier::require_next(std::int64_t step) {
  const auto require_after = [&](std::int64_t newest) {
    if (step >= newest) return;
    bad_input(
        "cannot save step {} in '{}', whose local tier already holds step {}; resume from that, or "
        "start afresh in another folder",
        step, shared_.path().string(), newest);
  };
  if (newest_) return require_after(*newest_);
  LocalInventory inventory(stores_, shared_);
  for (const LocalName& name : inventory.names()) {
    LocalChain chain;
    if (failure_of([&] { chain = inventory.assemble(name).local; })) continue;
    require_after(name.step);
    return inherit(inventory, std::move(chain));
  }
}

void LocalTier::begin_history() {
  history_ = {new_launch_id(ranks_), names_in_use(), shared_.newest(), count_at_flush_};
  ranks_.on_first_rank([&] { history_.write(shared_.path()); });
  stores_.keep_only(history_.inherited);
  ranks_.barrier();
  has_begun_history_ = may_clear_ = true;
  newest_ = newest_.value_or(0);
}

void LocalTier::start_save(std::int64_t step, Manifest manifest, Snapshot& snapshot,
                           bool must_flush, FolderWriter::Then then) {
  if (!has_begun_history_) {
    flusher_.advance(true);  // whose thread would write the history before
    begin_history();
  }
  is_to_flush_ = must_flush || flushes_next();
  if (is_to_flush_) flusher_.advance(true);  // or the stores could fill up with what waits
  name_ = {step, ++count_, history_.launch};
  is_increment_ = manifest.parent.has_value();
  manifest_ = std::move(manifest);
  snapshot_ = &snapshot;
  then_ = std::move(then);
  stage_ = Stage::writing;
  writer_.start(name_, manifest_, snapshot);
}

bool LocalTier::advance_save(bool waits) {
  try {
    if (stage_ == Stage::writing && !advance_writing(waits)) return false;
    if (stage_ == Stage::falling_back) {
      if (!shared_.advance(waits)) return false;
      chain_.clear();
      newest_ = name_.step;
      count_at_flush_ = count_;
      start_pruning();
    }
    if (stage_ == Stage::pruning && !waits && ranks_.any(pruning_.is_busy())) return false;
    (void)pruning_.join();  // what is left goes after the next save
    stage_ = Stage::idle;
    return true;
  } catch (const Error&) {
    stage_ = Stage::idle;
    throw;
  }
}

bool LocalTier::advance_flush(bool waits) {
  if (flusher_.queue().empty()) return true;
  if (!flusher_.advance(waits)) return false;
  if (stage_ != Stage::idle || !has_begun_history_) return true;
  start_pruning();  // of what was kept only to be flushed
  return advance_save(waits);
}

bool LocalTier::advance_writing(bool waits) {
  std::shared_ptr<LocalCheckpoint> written;
  try {
    written = writer_.advance(waits);
  } catch (const Error& error) {
    fall_back(error);
    return true;
  }
  if (!written) return false;
  is_failing_ = false;
  if (!is_increment_) chain_.clear();
  chain_.push_back(written);
  const bool is_later = std::exchange(newest_, name_.step) != name_.step && name_.step > 0;
  ranks_.on_first_rank([&] {
    shared_.check_lock();
    if (is_later) note_work_kept();
    then_(written->manifest);
  });
  if (is_to_flush_) {
    flusher_.add(chain_);
    count_at_flush_ = count_;
  }
  start_pruning();
  return true;
}

// What it had written goes first, since a crash must not leave it to compete with the shared one.
void LocalTier::fall_back(const Error& error) {
  if (!std::exchange(is_failing_, true) && ranks_.rank() == 0)
    warn("saving in the shared folder '{}' for as long as the local tier fails: {}",
         shared_.path().string(), error.what());
  ranks_.on_first_rank([&] { shared_.check_lock(); });
  stores_.keep_only(names_in_use());
  flusher_.advance(true);
  if (is_increment_) {
    flusher_.add(chain_);
    flusher_.advance(true);
  }
  flusher_.start(name_, manifest_, [snapshot = snapshot_](const fs::path& folder) {
    return snapshot->write(folder);
  });
  stage_ = Stage::falling_back;
}

void LocalTier::start_pruning() {
  stage_ = Stage::pruning;
  if (stores_.is_leader())
    pruning_.start([this, kept = names_in_use()] { stores_.keep_only(kept); });
}

std::set<std::string> LocalTier::names_in_use() const {
  std::set<std::string> names;
  for (const auto& link : chain_) names.insert(link->name.text());
  for (const auto& link : flusher_.queue()) names.insert(link->name.text());
  return names;
}

void LocalTier::flush() {
  flusher_.advance(true);
  if (!newest_) return flush_earlier_job();
  flusher_.add(chain_);
  flusher_.advance(true);
  count_at_flush_ = count_;
}

// Older full checkpoints follow, since the job may have meant to keep one for good.
void LocalTier::flush_earlier_job() {
  LocalInventory inventory(stores_, shared_);
  if (!inventory.history()) return;
  history_ = *inventory.history();
  const std::int64_t flushed = shared_.newest();
  std::optional<std::int64_t> done;
  for (const LocalName& name : inventory.names()) {
    if (name.step < flushed) break;
    if (done == name.step) continue;
    try {
      const LocalChain chain = inventory.assemble(name).local;
      if (done && chain.back()->manifest.parent) continue;
      flusher_.add(chain);
      flusher_.advance(true);
      may_clear_ = may_clear_ || inventory.is_the_last(name);
      done = name.step;
    } catch (const Error& error) {
      if (error.kind() != Error::Kind::damaged) throw;
      if (ranks_.rank() == 0 && !done && name.step > flushed) {
        log_message(Message::Kind::work_lost,
                    fmt::format("cannot flush step {}: {}", name.step, error.what()));
      }
    }
  }
}

void LocalTier::inherit(LocalInventory& inventory, LocalChain chain) {
  chain_ = std::move(chain);
  has_begun_history_ = false;
  newest_ = chain_.empty() ? 0 : chain_.back()->name.step;
  count_ = count_at_flush_ = 0;
  if (chain_.empty()) return;
  history_ = inventory.history().value();
  count_ = chain_.back()->name.count;
  count_at_flush_ = chain_.back()->is_flushed ? count_ : std::min(count_, history_.flushed_count);
  for (const LocalName& name : inventory.names()) {
    // A crash may have cut its flush short.
    if (name > chain_.back()->name || name.step <= history_.flushed_step ||
        !shared_.keeps_for_good(name.step))
      continue;
    if (!failure_of([&] { flusher_.add(inventory.assemble(name).local); })) break;
  }
}

void LocalTier::go_on_from(LocalInventory& inventory, LocalChain chain) {
  may_clear_ = may_clear_ || (!chain.empty() && inventory.is_the_last(chain.back()->name));
  inherit(inventory, std::move(chain));
  const std::string tag = new_launch_id(ranks_);
  try {
    for (const auto& link : chain_) writer_.protect(*link, tag);
  } catch (const Error& error) {
    if (ranks_.rank() == 0) {
      warn(
          "step {} is restored, but until the next save it would not outlive the loss of another "
          "node: {}",
          chain_.back()->name.step, error.what());
    }
  }
}

}  // namespace weft::detail
