#include "weft/checkpoint/detail/conversion/finished_steps.hpp"

#include "weft/core/detail/io/output/journal.hpp"
#include "weft/core/detail/log.hpp"

namespace weft::detail {
namespace {

namespace fs = std::filesystem;

using StepRecords = std::map<std::pair<int, std::int64_t>, FinishedStep>;

void add_step(StepRecords& steps, std::string_view record) {
  FinishedStep step = FinishedStep::decode(record);
  const std::pair id(step.share, step.number);
  steps.emplace(id, std::move(step));
}

/// The least size of each file that the steps wrote in.
std::map<std::string, std::int64_t> sizes_after(const StepRecords& steps) {
  std::map<std::string, std::int64_t> sizes;
  for (const auto& [id, step] : steps) sizes[step.file] = std::max(sizes[step.file], step.end);
  return sizes;
}

/// A file system may have purged the oldest files.
bool are_all_in(const fs::path& output, const StepRecords& steps) {
  return std::ranges::all_of(sizes_after(steps), [&](const auto& file) {
    const std::optional<Stamp> stamp = stamp_at(output / file.first);
    return stamp && stamp->bytes >= file.second;
  });
}

bool have_one_layout(const StepRecords& steps) {
  return std::ranges::all_of(
      steps, [&](const auto& step) { return step.second.shares == steps.begin()->second.shares; });
}

void remove_all_but(const fs::path& folder, const std::map<std::string, std::int64_t>& kept) {
  bool has_removed = false;
  for (const std::string& name : names_in(folder)) {
    if (kept.contains(name)) continue;
    std::error_code code;
    fs::remove(folder / name, code);
    if (code) fail_io("remove", folder / name, code.value());
    has_removed = true;
  }
  if (has_removed) sync_directory(folder);
}

StepRecords steps_to_keep(const ResumableJob& job) {
  StepRecords steps;
  for (const std::string& record : Journal::read_all(job.scratch(), step_journal))
    add_step(steps, record);
  if (!have_one_layout(steps) || !are_all_in(job.output(), steps)) {
    warn("the unfinished work in '{}' is no longer whole, so this starts afresh",
         job.output().parent_path().string());
    steps.clear();
  }
  if (steps.empty()) remove_all_but(job.scratch(), {});
  remove_all_but(job.output(), sizes_after(steps));
  return steps;
}

}  // namespace

std::string FinishedStep::encode() const {
  Encoder out;
  out.number(shares).number(share).number(number).text(file).number(end).number(bytes);
  out.number(losses.too_large).number(losses.zeroed).text(audit_notes).text(result);
  return std::move(out.bytes());
}

FinishedStep FinishedStep::decode(std::string_view record) {
  Decoder in(record);
  return {.shares = in.small_number(),
          .share = in.small_number(),
          .number = in.number(),
          .file = std::string(in.text()),
          .end = in.number(),
          .bytes = in.number(),
          .losses = {in.number(), in.number()},
          .audit_notes = std::string(in.text()),
          .result = std::string(in.text())};
}

// Records grow with the checkpoint, so each goes only to the owner of its share.
EarlierWork take_over(const Communicator& ranks, const ResumableJob& job, int new_shares) {
  ShareMessages records;
  int shares = 0;
  std::int64_t bytes = 0;
  ranks.on_first_rank([&] {
    for (const auto& [id, step] : steps_to_keep(job)) {
      shares = step.shares;
      bytes += step.bytes;
      records[0][step.share].text(step.encode());
    }
  });
  shares = ranks.all_reduce(shares, Reduction::sum);
  if (shares == 0) return {{ranks, new_shares, false}};
  bytes = ranks.all_reduce(bytes, Reduction::sum);
  EarlierWork work{{ranks, shares, true}, bytes};
  records = work.owners.exchange(records);
  for (const auto& [share, messages] : records) {
    for (Decoder in(messages.at(0).bytes()); in.has_more();) add_step(work.steps, in.text());
  }
  return work;
}

}  // namespace weft::detail
