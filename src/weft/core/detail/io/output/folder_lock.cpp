#include "weft/core/detail/io/output/folder_lock.hpp"

#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <thread>

#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/io/output/process.hpp"
#include "weft/core/detail/io/stamps.hpp"
#include "weft/core/detail/io/waiting.hpp"
#include "weft/core/detail/text/spelling.hpp"

// The lines of a lock are its owner's process id, its own inode, and the owner in words. The inode
// tells it from a copy. Older versions of Weft leave it empty, and hold it with `flock` alone.
namespace weft::detail {
namespace {

struct LockState {
  std::string record;
  Stamp stamp;
  bool is_flocked = false;

  [[nodiscard]] std::string_view line(std::size_t number) const {
    const auto lines = split_at(record, '\n');
    return number < lines.size() ? lines[number] : "";
  }

  [[nodiscard]] bool is_copy() const { return line(1) != std::to_string(stamp.inode); }

  [[nodiscard]] Liveness owner() const {
    if (is_flocked) return Liveness::alive;
    const Liveness process = liveness_of(record);
    return process == Liveness::alive && is_copy() ? Liveness::ended : process;
  }
};

// Opened anew each time, which makes NFS ask the server.
std::optional<LockState> read_lock(const std::filesystem::path& path) {
  try {
    File file = File::open(path, Error::Kind::io);
    std::string record(1024, '\0');
    record.resize(file.read(std::as_writable_bytes(std::span(record))));
    const bool is_flocked =
        ::flock(file.descriptor(), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    return LockState{record, stamp_of(file), is_flocked};
  } catch (const Error&) {
    if (path_exists(path) || std::filesystem::is_symlink(path)) throw;
    return std::nullopt;
  }
}

}  // namespace

std::chrono::milliseconds& FolderLock::lease() {
  static std::chrono::milliseconds time(12'000);
  return time;
}

FolderLock::FolderLock(std::filesystem::path file, std::chrono::seconds patience)
    : path_(std::move(file)) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (!(file_ = File::create_if_absent(path_))) wait_for_owner(deadline);
  ::flock(file_->descriptor(), LOCK_EX | LOCK_NB);  // where it works, it also shows a stalled owner
  try {
    record_ = fmt::format("{}\n{}\nprocess {} on {}\n", own_process_id(), stamp_of(*file_).inode,
                          ::getpid(), host_name());
    file_->append(record_);
    file_->sync();
  } catch (const Error&) {
    ::unlink(path_.c_str());
    throw;
  }
  renewing_ = std::async(std::launch::async,
                         [this, released = released_.get_future(), interval = lease() / 8] {
                           while (released.wait_for(interval) == std::future_status::timeout)
                             ::futimens(file_->descriptor(), nullptr);
                         });
}

FolderLock::~FolderLock() {
  released_.set_value();
  renewing_.wait();
  try {
    if (is_held()) remove_file(std::move(*file_));
  } catch (const std::exception&) {
    return;  // the next job takes it over
  }
}

// It compares no clocks of different nodes, and only watches for a change.
void FolderLock::wait_for_owner(std::chrono::steady_clock::time_point deadline) const {
  std::optional<LockState> seen = read_lock(path_);
  if (!seen) return;
  const std::string owner = seen->line(2).empty() ? "" : fmt::format(" ({})", seen->line(2));
  Wait wait(fmt::format("another job{} to leave '{}'", owner, folder_of(path_).string()));
  auto last_change = std::chrono::steady_clock::now();
  for (std::optional<LockState> now = seen; now && now->record == seen->record;
       seen = std::exchange(now, read_lock(path_))) {
    const auto time = std::chrono::steady_clock::now();
    const bool is_renewed = now->stamp != seen->stamp;
    if (is_renewed) last_change = time;
    const Liveness liveness = is_renewed ? Liveness::alive : now->owner();
    if (liveness == Liveness::alive && time >= deadline) {
      bad_input("another live job{} is using '{}'; stop that job, or choose another folder", owner,
                folder_of(path_).string());
    }
    // A new owner writes its record at once.
    const auto silence = now->record.empty() ? lease() / 24 : lease();
    if (liveness == Liveness::ended ||
        (liveness == Liveness::unknown && time - last_change >= silence)) {
      if (::unlink(path_.c_str()) != 0 && errno != ENOENT) fail_io("remove", path_, errno);
      return;
    }
    wait.go_on();
    std::this_thread::sleep_for(Wait::interval);
  }
}

bool FolderLock::is_held() const {
  const std::optional<LockState> state = read_lock(path_);
  return state && state->record == record_ && !state->is_copy();
}

bool FolderLock::is_held_if_readable() const noexcept {
  try {
    return is_held();
  } catch (const std::exception&) {
    return false;
  }
}

void FolderLock::check() const {
  if (is_held()) return;
  fail(Error::Kind::io,
       "'{}' was moved, removed or taken over by another job while this one ran, so this one "
       "writes no more; to go on, start it on the folder that has its checkpoints",
       folder_of(path_).string());
}

}  // namespace weft::detail
