#include "weft/checkpoint/detail/saving/folder_writer.hpp"

#include "weft/core/detail/log.hpp"

namespace weft::detail {

namespace fs = std::filesystem;

FolderWriter::~FolderWriter() {
  if (std::uncaught_exceptions() > exceptions_at_start_) {
    if (stage_ == Stage::writing && ranks_.rank() == 0)
      warn("dropping the unfinished checkpoint '{}'", partial_.string());
    return;
  }
  try {
    advance(true);
  } catch (const std::exception& error) {
    exit_with_error(error.what());
  }
}

void FolderWriter::save(const fs::path& folder, const CheckpointDraft& draft, const Then& then) {
  make_hidden_folder(folder);
  DeferredFailure failure;
  const FileRecords records = write_shards(partial_, *draft.plan, *draft.flat, failure);
  agree(failure.get(), false);
  manifest_ = draft.manifest;
  manifest_.files = gather_records(ranks_, records);
  if (ranks_.rank() == 0) failure.attempt([&] { commit(then); });
  agree(failure.get(), true);
}

void FolderWriter::start(const fs::path& folder, Manifest manifest, WriteFiles write, Then then) {
  make_hidden_folder(folder);
  manifest_ = std::move(manifest);
  then_ = std::move(then);
  stage_ = Stage::writing;
  task_.start([this, write = std::move(write)] { records_ = write(partial_); });
}

bool FolderWriter::advance(bool waits) {
  while (stage_ != Stage::idle) {
    if (!waits && ranks_.any(task_.is_busy())) return false;
    agree(task_.join(), stage_ == Stage::committing);
    stage_ = stage_ == Stage::writing ? Stage::committing : Stage::idle;
    if (stage_ == Stage::idle) break;
    manifest_.files = gather_records(ranks_, records_);
    if (ranks_.rank() == 0) task_.start([this] { commit(then_); });
  }
  return true;
}

void FolderWriter::make_hidden_folder(const fs::path& folder) {
  ranks_.on_first_rank([&] {
    if (check_lock_) check_lock_();
    if (!check_lock_ || path_exists(folder)) recover(folder);
    require_replaceable(folder);
    staged_.emplace(folder, require_replaceable);
  });
  partial_ = ranks_.broadcast(staged_ ? staged_->path().string() : "");
}

/// Drops the save if it has failed on any rank.
void FolderWriter::agree(const std::exception_ptr& failure, bool is_of_first_rank) {
  try {
    if (is_of_first_rank) {
      ranks_.on_first_rank([&] {
        if (failure) std::rethrow_exception(failure);
      });
    } else {
      ranks_.throw_if_any_failed(failure);
    }
  } catch (const Error&) {
    stage_ = Stage::idle;
    staged_.reset();
    throw;
  }
}

void FolderWriter::commit(const Then& then) {
  finish_checkpoint(partial_, manifest_);
  if (check_lock_) check_lock_();
  staged_->commit();
  staged_.reset();
  if (then) then(manifest_);
}

}  // namespace weft::detail
