#include "weft/checkpoint/detail/reading/chain_reader.hpp"

#include <algorithm>
#include <cstring>

#include "weft/core/detail/arithmetic.hpp"
#include "weft/core/detail/fail.hpp"

namespace weft::detail {
namespace {

/// For all the bytes at a location.
ReadTask bytes_task(std::string_view key, const Location& location, std::int64_t block_bytes) {
  return {key,
          ElementType::u8,
          whole_of(Extents(1, location.bytes)),
          location,
          0,
          divide_up(location.bytes, block_bytes)};
}

std::int64_t bytes_in_a_row(const ReadTask& task) {
  return task.location.bytes / task.box.shape[0];
}

/// Of all the patches together.
std::int64_t rows_listed(const PieceHistory& history, Location Patch::*list) {
  std::int64_t rows = 0;
  for (const Patch& patch : history.patches) rows += rows_listed_at(patch.*list);
  return rows;
}

/// For the piece as it was saved whole, with all the blocks that the task's rows may lie in.
ReadTask task_for_whole(const ReadTask& task, const PieceHistory& history,
                        std::int64_t block_bytes) {
  const std::int64_t row_bytes = history.patches.empty() ? 0 : bytes_in_a_row(task);
  const std::int64_t removed = rows_listed(history, &Patch::removed) * row_bytes;
  const std::int64_t inserted = rows_listed(history, &Patch::inserted) * row_bytes;
  Location location = task.location;
  location.bytes += removed - inserted;
  ReadTask whole = bytes_task(task.key, location, block_bytes);
  whole.first_block =
      std::max<std::int64_t>(task.first_block - divide_up(inserted, block_bytes), 0);
  whole.end_block = std::min(whole.end_block, task.end_block + divide_up(removed, block_bytes));
  return whole;
}

/// What becomes of `runs` when some rows are removed, and then others inserted.
std::vector<RowRun> renumbered(std::span<const RowRun> runs, std::span<const std::int64_t> removed,
                               std::span<const std::int64_t> inserted) {
  std::vector<RowRun> result;
  std::size_t gone = 0;
  std::size_t added = 0;
  const auto next_removed = [&] { return gone < removed.size() ? removed[gone] : INT64_MAX; };
  const auto kept_before_next_inserted = [&] {
    return added < inserted.size() ? inserted[added] - static_cast<std::int64_t>(added) : INT64_MAX;
  };
  for (RowRun run : runs) {
    while (run.count > 0) {
      while (next_removed() < run.row) ++gone;
      std::int64_t count = 1;
      if (next_removed() > run.row) {
        const std::int64_t kept = run.row - static_cast<std::int64_t>(gone);
        while (kept_before_next_inserted() <= kept) ++added;
        count = std::min({run.count, next_removed() - run.row, kept_before_next_inserted() - kept});
        result.push_back({kept + static_cast<std::int64_t>(added), run.stored_row, count});
      }
      run = {run.row + count, run.stored_row + count, run.count - count};
    }
  }
  return result;
}

}  // namespace

ChainReader::ChainReader(const Chain& chain, std::size_t most_open)
    : BlockReader(chain.front().manifest.block_bytes) {
  for (const Link& link : chain) links_.emplace_back(link, 1 + most_open / chain.size());
}

void ChainReader::prepare(const Communicator& ranks, std::span<const ReadTask> tasks) {
  std::vector<std::vector<ReadTask>> by_link(links_.size());
  for (const ReadTask& task : tasks) {
    const PieceHistory history = PieceHistory::decode(task.address);
    by_link[history.link].push_back(task_for_whole(task, history, block_bytes()));
    for (const Patch& patch : history.patches) {
      for (const Location& location : {patch.rows, patch.values, patch.removed, patch.inserted}) {
        if (location.bytes > 0)
          by_link[patch.link].push_back(bytes_task(task.key, location, block_bytes()));
      }
    }
  }
  for (std::size_t link = 0; link < links_.size(); ++link)
    links_[link].prepare(ranks, by_link[link]);
}

// An address that has patches belongs to one piece alone.
void ChainReader::open_for(const ReadTask& task) {
  if (address_ != task.address) {
    address_.reset();
    const PieceHistory history = PieceHistory::decode(task.address);
    whole_ = &links_[history.link];
    sources_.clear();
    if (!history.patches.empty()) open_patches(task, history);
    address_ = task.address;
  }
  (whole_ != nullptr ? whole_ : sources_.front().link)->open_for(task);
}

void ChainReader::open_patches(const ReadTask& task, const PieceHistory& history) {
  const ReadTask whole = task_for_whole(task, history, block_bytes());
  std::int64_t rows = whole.location.bytes / bytes_in_a_row(task);
  if (rows_listed(history, &Patch::removed) + rows_listed(history, &Patch::inserted) > 0)
    sources_.push_back({std::exchange(whole_, nullptr), whole, {{0, 0, rows}}});
  for (const Patch& patch : history.patches) {
    const auto removed = read_rows(task, patch, patch.removed, {patch.earlier_first_row, rows});
    rows += rows_listed_at(patch.inserted) - std::ssize(removed);
    const auto inserted = read_rows(task, patch, patch.inserted, {patch.first_row, rows});
    const auto changed = read_rows(task, patch, patch.rows, {patch.first_row, rows});
    if (!std::ranges::includes(changed, inserted)) {
      damaged("'{}' is damaged: an inserted row of '{}' has no values",
              links_[patch.link].path_of(patch.inserted.file.name()).string(), task.key);
    }
    for (Source& source : sources_) {
      if (!removed.empty() || !inserted.empty())
        source.runs = renumbered(source.runs, removed, inserted);
    }
    std::vector<RowRun> runs;
    runs.reserve(changed.size());
    for (const std::int64_t row : changed) runs.push_back({row, std::ssize(runs), 1});
    sources_.push_back(
        {&links_[patch.link], bytes_task({}, patch.values, block_bytes()), std::move(runs)});
  }
}

/// Counted from the start of `allowed`.
std::vector<std::int64_t> ChainReader::read_rows(const ReadTask& task, const Patch& patch,
                                                 const Location& list, Segment allowed) {
  ShardReader& link = links_[patch.link];
  std::vector<std::int64_t> rows(static_cast<std::size_t>(rows_listed_at(list)));
  const ReadTask all = bytes_task(task.key, list, block_bytes());
  for (std::int64_t block = 0; block < all.end_block; ++block)
    link.read(all, block, reinterpret_cast<std::byte*>(rows.data()) + block * block_bytes());
  if (std::ranges::adjacent_find(rows, std::greater_equal()) != rows.end() ||
      (!rows.empty() &&
       (rows.front() < allowed.offset || rows.back() >= allowed.offset + allowed.count))) {
    damaged("'{}' is damaged: the changed rows of '{}' are out of order or of range",
            link.path_of(list.file.name()).string(), task.key);
  }
  for (std::int64_t& row : rows) row -= allowed.offset;
  return rows;
}

void ChainReader::read(const ReadTask& task, std::int64_t block, std::byte* target) {
  open_for(task);
  if (whole_ != nullptr) whole_->read(task, block, target);
  for (Source& source : sources_) copy_runs(source, task, block, target);
  bytes_read = files_opened = 0;
  for (const ShardReader& link : links_) {
    bytes_read += link.bytes_read;
    files_opened += link.files_opened;
  }
}

// A row may lie across blocks, both in the piece and in the source.
void ChainReader::copy_runs(Source& source, const ReadTask& task, std::int64_t block,
                            std::byte* target) const {
  source.values.key = task.key;
  const std::int64_t row_bytes = bytes_in_a_row(task);
  const std::int64_t first = block * block_bytes();
  const std::int64_t end = std::min(first + block_bytes(), task.location.bytes);
  const auto end_of = [&](const RowRun& run) { return (run.row + run.count) * row_bytes; };
  for (auto run = std::ranges::upper_bound(source.runs, first, {}, end_of);
       run != source.runs.end() && run->row * row_bytes < end; ++run) {
    const std::int64_t shift = (run->stored_row - run->row) * row_bytes;
    const std::int64_t run_end = std::min(end_of(*run), end);
    for (std::int64_t at = std::max(run->row * row_bytes, first); at < run_end;) {
      if (const std::int64_t needed = (at + shift) / block_bytes(); needed != source.cached_block) {
        source.cached_block = -1;
        source.cache.resize(static_cast<std::size_t>(run_of(source.values, needed).count));
        source.link->read(source.values, needed, source.cache.data());
        source.cached_block = needed;
      }
      const std::int64_t within = (at + shift) % block_bytes();
      const std::int64_t bytes = std::min(run_end - at, block_bytes() - within);
      std::memcpy(target + (at - first), source.cache.data() + within,
                  static_cast<std::size_t>(bytes));
      at += bytes;
    }
  }
}

}  // namespace weft::detail
