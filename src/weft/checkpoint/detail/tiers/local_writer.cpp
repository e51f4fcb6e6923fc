#include "weft/checkpoint/detail/tiers/local_writer.hpp"

#include "weft/comm/detail/patterns/set_union.hpp"
#include "weft/core/detail/io/output/staging.hpp"
#include "weft/core/detail/log.hpp"

namespace weft::detail {

void LocalWriter::start(LocalName name, Manifest manifest, Snapshot& snapshot) {
  name_ = std::move(name);
  manifest_ = std::move(manifest);
  snapshot_ = &snapshot;
  written_.reset();
  task_.start([this] { write_files(); });
}

std::shared_ptr<LocalCheckpoint> LocalWriter::advance(bool waits) {
  const Communicator& ranks = stores_.ranks();
  if (!written_) {
    if (!waits && ranks.any(task_.is_busy())) return nullptr;
    ranks.throw_if_any_failed(task_.join());
    start_protection();
  }
  const bool has_ended = transfers_.advance(waits);
  if (!waits && ranks.any(!has_ended || task_.is_busy())) return nullptr;
  const std::exception_ptr failure = task_.join();
  ranks.throw_if_any_failed(failure ? failure : transfers_.failure());
  return std::move(written_);
}

void LocalWriter::write_files() {
  const std::filesystem::path folder = stores_.make_folder(name_.text());
  twin_files_.clear();
  twin_records_.clear();
  records_ = snapshot_->write(folder);
  for (const PlannedFile& planned : snapshot_->plan().twin_files) {
    twin_files_.push_back({planned.id.name(), partial_path(folder / planned.id.name())});
    snapshot_->write(File::create(twin_files_.back().partial), planned, twin_records_);
  }
  sync_directory(folder);
}

// Replicas should be alike, but nothing else checks that they are.
void LocalWriter::keep_true_twins() {
  std::erase_if(twin_files_, [&](const TwinFile& file) {
    if (twin_records_.at(file.name).header_checksum ==
        written_->manifest.files.at(file.name).header_checksum)
      return false;
    warn_once(
        "some replicas in the state hold different values on different ranks; a checkpoint has "
        "those of one of them");
    std::error_code ignored;
    std::filesystem::remove(file.partial, ignored);
    return true;
  });
}

void LocalWriter::start_protection() {
  const Communicator& ranks = stores_.ranks();
  manifest_.files = gather_records(ranks, records_);
  written_ = std::make_shared<LocalCheckpoint>(
      stores_, name_, ranks.broadcast(ranks.rank() == 0 ? text_of(manifest_) : ""));
  keep_true_twins();
  std::set<std::string> held;  // in an order that has each file's writer first
  for (const auto& [file, record] : records_)
    held.insert(Encoder().flag(false).text(file).number(ranks.rank()).bytes());
  for (const TwinFile& file : twin_files_)
    held.insert(Encoder().flag(true).text(file.name).number(ranks.rank()).bytes());
  for (const std::string& entry : union_of(ranks, held)) {
    Decoder in(std::string_view(entry).substr(1));
    std::vector<int>& holders = written_->holdings.files.at(std::string(in.text())).ranks;
    holders.push_back(in.small_number());
  }
  transfers_.start(
      name_.text(),
      written_->holdings.protect(stores_.placement(), uses_parity_ ? name_.launch : ""), snapshot_);
  task_.start([this] {
    for (const TwinFile& file : twin_files_)
      rename_durably(file.partial, written_->folder() / file.name);
    written_->write_manifest();
  });
}

void LocalWriter::protect(LocalCheckpoint& checkpoint, const std::string& tag) {
  stores_.ranks().together([&] { checkpoint.write_manifest(); });
  Holdings planned = checkpoint.holdings;
  transfers_.start(checkpoint.name.text(),
                   planned.protect(stores_.placement(), uses_parity_ ? tag : ""));
  transfers_.finish();
  checkpoint.holdings = std::move(planned);
}

}  // namespace weft::detail
