#include "weft/checkpoint/detail/conversion/conversion.hpp"

#include "weft/checkpoint/detail/granularity.hpp"
#include "weft/core/detail/log.hpp"

namespace weft::detail {
namespace {

constexpr std::size_t most_open_files = 128;

}  // namespace

Conversion::Conversion(OpenCheckpoint& source, const TargetContents& selection,
                       Heartbeat& heartbeat, const ResumableJob& job, int new_shares)
    : selection_(selection),
      heartbeat_(heartbeat),
      folder_(job.output()),
      earlier_(take_over(heartbeat.ranks(), job, new_shares)),
      shares_(own_shares(source, selection, earlier_.owners)),
      source_(source.new_reader(most_open_files)),
      reader_(*source_),
      journal_(job.scratch(), step_journal) {
  if (!owners().is_resumed || ranks().rank() != 0) return;
  note("resuming: {} of {} bytes ({}%) were already converted", earlier_.bytes, selection.bytes,
       selection.bytes == 0 ? 100 : 100 * earlier_.bytes / selection.bytes);
}

// The largest portion that a PartReader takes, so that steps do not make it repeat more blocks.
std::int64_t Conversion::step_bytes() {
  return 64 * divide_up(granularity().chunk_bytes, granularity().block_bytes) *
         granularity().block_bytes;
}

File Conversion::open(const std::string& name) {
  std::optional<File> file = File::create_if_absent(folder_ / name);
  if (!file) return File::open_for_writing(folder_ / name);
  has_new_file_ = true;
  return std::move(*file);
}

void Conversion::run(const std::function<void()>& work) {
  heartbeat_.run("convert", selection_.bytes - earlier_.bytes, [&] {
    work();
    keep_steps();  // since the other ranks, and the audit, may take much longer
  });
  source_->add_audit_notes(std::exchange(audit_notes_, {}));
  source_->require_sound(heartbeat_);
}

std::string Conversion::step(const TargetPart& part, FileWriter& file,
                             const std::function<std::string()>& write) {
  const std::int64_t number = steps_taken_[part.share]++;
  file_ = &file;
  if (auto earlier = earlier_.steps.extract({part.share, number})) {
    file.seek(earlier.mapped().end);
    advance(0);
    return end_step(part, std::move(earlier.mapped()));
  }
  bytes_in_step_ = 0;
  std::string result = write();
  FinishedStep finished{.shares = owners().shares,
                        .share = part.share,
                        .number = number,
                        .file = file.path().filename(),
                        .end = file.position(),
                        .bytes = bytes_in_step_,
                        .losses = reader_.take_losses(),
                        .audit_notes = source_->take_audit_notes(),
                        .result = std::move(result)};
  journal_.add(finished.encode());
  if (journal_.is_due()) keep_steps();
  return end_step(part, std::move(finished));
}

void Conversion::read(const TargetPart& part, std::int64_t first, std::int64_t bytes,
                      const Sink& sink) {
  const Sink counting = [&](std::span<const std::byte> portion) {
    sink(portion);
    bytes_in_step_ += std::ssize(portion);
    advance(std::ssize(portion));
  };
  if (part.entry->facts.is_object) return reader_.read_object(part, counting);
  const std::int64_t width = size_of(part.entry->facts.type);
  reader_.read_elements(part, {first / width, bytes / width}, counting);
}

void Conversion::advance(std::int64_t bytes) {
  try {
    heartbeat_.advance(bytes);
  } catch (...) {
    // A stop, or another rank's failure. After one of this rank's own, a sync proves nothing.
    keep_steps();
    throw;
  }
}

std::string Conversion::end_step(const TargetPart& part, FinishedStep step) {
  file_ = nullptr;
  if (step.losses.too_large + step.losses.zeroed > 0) {
    CastLosses& all = losses_[part.entry->source_key];
    all = {all.too_large + step.losses.too_large, all.zeroed + step.losses.zeroed};
  }
  audit_notes_ += step.audit_notes;
  return std::move(step.result);
}

void Conversion::keep_steps() {
  if (file_ != nullptr) file_->finish();
  if (std::exchange(has_new_file_, false)) sync_directory(folder_);
  journal_.flush();
}

}  // namespace weft::detail
