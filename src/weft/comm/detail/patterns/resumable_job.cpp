#include "weft/comm/detail/patterns/resumable_job.hpp"

#include "weft/core/detail/encoding/codec.hpp"
#include "weft/core/detail/io/journal.hpp"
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

std::vector<std::string> ResumableJob::finished(std::string_view kind) const {
  Encoder out;
  ranks_.on_first_rank([&] {
    for (const std::string& record : Journal::read_all(scratch_, kind)) out.text(record);
  });
  const std::string bytes = ranks_.broadcast(std::move(out.bytes()));
  std::vector<std::string> records;
  for (Decoder in(bytes); in.has_more();) records.emplace_back(in.text());
  return records;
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
