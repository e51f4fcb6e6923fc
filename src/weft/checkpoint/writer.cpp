#include "weft/checkpoint/writer.hpp"

#include "weft/checkpoint/detail/saving/folder_writer.hpp"
#include "weft/core/detail/kernels/profile_region.hpp"

namespace weft {

struct CheckpointWriter::Impl {
  explicit Impl(Communicator group) : ranks(std::move(group)) {}

  Communicator ranks;
  detail::SavePlan plan;
  detail::Snapshot snapshot;
  detail::FolderWriter writer{ranks};  // last, so that it finishes before what it uses goes
};

CheckpointWriter::CheckpointWriter(const Communicator& ranks)
    : impl_(std::make_unique<Impl>(ranks)) {}
CheckpointWriter::CheckpointWriter(CheckpointWriter&&) noexcept = default;
CheckpointWriter& CheckpointWriter::operator=(CheckpointWriter&&) noexcept = default;
CheckpointWriter::~CheckpointWriter() = default;

void CheckpointWriter::save(const std::filesystem::path& folder, const State& state) {
  const detail::ProfileRegion region("weft::checkpoint::save");
  wait();
  impl_->writer.save(folder, detail::CheckpointDraft(impl_->ranks, state, impl_->plan), nullptr);
}

void CheckpointWriter::start_save(const std::filesystem::path& folder, const State& state) {
  const detail::ProfileRegion region("weft::checkpoint::start_save");
  wait();
  const detail::CheckpointDraft draft(impl_->ranks, state, impl_->plan);
  impl_->snapshot.capture(impl_->ranks, impl_->plan, *draft.flat);
  impl_->writer.start(
      folder, draft.manifest,
      [impl = impl_.get()](const std::filesystem::path& partial) {
        return impl->snapshot.write(partial);
      },
      nullptr);
}

bool CheckpointWriter::poll() {
  return impl_->writer.advance(false);
}

void CheckpointWriter::wait() {
  impl_->writer.advance(true);
}

}  // namespace weft
