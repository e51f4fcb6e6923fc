#include "weft/core/detail/io/output/resumable_output.hpp"

#include "weft/core/detail/encoding/checksum.hpp"
#include "weft/core/detail/io/output/journal.hpp"
#include "weft/core/detail/log.hpp"

namespace weft::detail {

namespace fs = std::filesystem;

ResumableOutput::ResumableOutput(const fs::path& target, StagedDirectory::Check check,
                                 const std::string& identity)
    : staged_(target, std::move(check)) {
  std::error_code ignored;
  fs::remove(staged_.path(), ignored);  // until the commit, so that a kill leaves one folder
  if (!identity.empty()) claim(checksum(identity));
  if (!lock_) root_ = another_partial_path(staged_.path());
  make_directories(output());
  make_directories(scratch());
}

void ResumableOutput::claim(const std::string& identity) {
  // The target may have been made since the last launch.
  root_ = resume_path(partial_path(staged_.target()));
  if (!is_folder(root_)) root_ = resume_path(staged_.path());
  try {
    make_directories(root_);
    lock_.emplace(root_ / "lock", std::chrono::seconds(0));
  } catch (const Error& error) {
    if (error.kind() == Error::Kind::stopped) throw;
    return;
  }
  const fs::path record = root_ / "identity";
  if (path_exists(record) && read_bytes(record) == identity && is_folder(output())) return;
  if (Journal::any_in(scratch())) {
    warn("the unfinished work in '{}' is of other inputs or options, so this starts afresh",
         root_.string());
  }
  clear();
  write_durably(record, identity);
}

// The identity goes first, so that what a crash leaves is never trusted.
void ResumableOutput::clear() const {
  std::error_code ignored;
  for (const fs::path& path : {root_ / "identity", scratch(), output()})
    fs::remove_all(path, ignored);
}

ResumableOutput::~ResumableOutput() {
  if (is_kept_) return;
  // A job that has lost its lock must not touch the next one's files.
  if (lock_ && !lock_->is_held_if_readable()) return;
  clear();
  lock_.reset();
  std::error_code ignored;
  fs::remove(root_, ignored);
}

void ResumableOutput::keep() {
  is_kept_ = lock_ && Journal::any_in(scratch());
  if (is_kept_) {
    warn("what is finished stays in '{}', and the same command goes on from there", root_.string());
  }
}

void ResumableOutput::commit() {
  if (lock_) {
    // From here on, what a crash leaves is removed like any other partial output.
    lock_->check();
    lock_.reset();
    const fs::path own = another_partial_path(staged_.path());
    rename_durably(root_, own);
    root_ = own;
  }
  rename_durably(output(), staged_.path());
  staged_.commit();
}

}  // namespace weft::detail
