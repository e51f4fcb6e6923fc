#include "weft/checkpoint/detail/tiers/flusher.hpp"

#include "weft/checkpoint/detail/reading/whole_file.hpp"

namespace weft::detail {

void Flusher::add(const LocalChain& chain) {
  const std::vector<std::int64_t> steps = shared_.steps();
  for (const std::shared_ptr<LocalCheckpoint>& link : chain) {
    if (!link->is_flushed || !std::ranges::binary_search(steps, link->name.step))
      queue_.push_back(link);
  }
}

bool Flusher::advance(bool waits) {
  try {
    while (!queue_.empty()) {
      if (!advance_first(waits)) return false;
    }
    return true;
  } catch (const Error&) {
    queue_.clear();
    repairs_ = 0;
    throw;
  }
}

/// Returns false if there is nothing to do but wait.
bool Flusher::advance_first(bool waits) {
  LocalCheckpoint& first = *queue_.front();
  try {
    if (!std::exchange(has_started_, true)) start_copy(first);
    if (!shared_.advance(waits)) return false;
  } catch (const Error& error) {
    has_started_ = false;
    if (!is_of_a_file(error) || ++repairs_ > 2 || !first.drop_damaged_copies()) throw;
    return true;
  }
  first.is_flushed = true;
  has_started_ = false;
  repairs_ = 0;
  queue_.pop_front();
  return true;
}

void Flusher::start(const LocalName& name, Manifest manifest, FolderWriter::WriteFiles write) {
  LocalHistory after = history_;
  after.flushed_step = std::max(after.flushed_step, name.step);
  after.flushed_count = std::max(after.flushed_count, name.count);
  shared_.start(name.step, std::move(manifest), std::move(write),
                [after, series = shared_.path()](const Manifest&) { after.write(series); });
}

void Flusher::start_copy(LocalCheckpoint& checkpoint) {
  checkpoint.make_whole();
  std::vector<std::string> own;
  for (const auto& [name, entry] : checkpoint.holdings.files) {
    if (entry.ranks.front() == checkpoint.stores->ranks().rank()) own.push_back(name);
  }
  start(checkpoint.name, checkpoint.manifest,
        [own, link = Link{checkpoint.folder(), checkpoint.manifest}](
            const std::filesystem::path& folder) {
          FileRecords records;
          for (const std::string& name : own) {
            FileWriter file(File::create(folder / name));
            read_whole_file(link, name, [&](auto bytes) { file.append(bytes); });
            file.finish();
            records[name] = link.manifest.files.at(name);
          }
          return records;
        });
}

}  // namespace weft::detail
