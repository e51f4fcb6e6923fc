#include "weft/comm/detail/patterns/resumable_job.hpp"

#include "weft/core/detail/launch_progress.hpp"

namespace weft::detail {

ResumableJob::ResumableJob(Communicator ranks, const std::filesystem::path& target,
                           StagedDirectory::Check check, const std::string& identity)
    : ranks_(std::move(ranks)) {
  ranks_.on_first_rank([&] {
    note_work_begun();
    folders_.emplace(target, std::move(check), identity);
  });
  output_ = ranks_.broadcast(folders_ ? folders_->output().string() : "");
  scratch_ = ranks_.broadcast(folders_ ? folders_->scratch().string() : "");
}

void ResumableJob::complete(const std::function<void()>& work,
                            const std::function<void()>& finish) {
  try {
    work();
    ranks_.on_first_rank([&] {
      finish();
      if (folders_) folders_->commit();
      note_work_kept();
      folders_.reset();
    });
  } catch (const Error& error) {
    // A rank that left first might exit, and the launcher would then kill rank 0 as it tidies up.
    ranks_.on_first_rank([&] {
      const bool may_pass = error.kind() == Error::Kind::stopped || error.kind() == Error::Kind::io;
      if (folders_ && may_pass) folders_->keep();
      folders_.reset();
    });
    throw;
  }
}

}  // namespace weft::detail
