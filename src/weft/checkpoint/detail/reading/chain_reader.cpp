#include "weft/checkpoint/detail/reading/chain_reader.hpp"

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

}  // namespace

ChainReader::ChainReader(const Chain& chain, std::size_t most_open)
    : BlockReader(chain.front().manifest.block_bytes) {
  for (const Link& link : chain) links_.emplace_back(link, 1 + most_open / chain.size());
}

void ChainReader::prepare(const Communicator& ranks, std::span<const ReadTask> tasks) {
  std::vector<std::vector<ReadTask>> by_link(links_.size());
  for (const ReadTask& task : tasks) {
    const PieceHistory history = PieceHistory::decode(task.address);
    by_link[history.link].push_back(
        {task.key, task.type, task.box, task.location, task.first_block, task.end_block});
    for (const Patch& patch : history.patches) {
      for (const Location& location : {patch.rows, patch.values})
        by_link[patch.link].push_back(bytes_task(task.key, location, block_bytes()));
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
    patches_.clear();
    for (const Patch& patch : history.patches) patches_.push_back(open_patch(task, patch));
    address_ = task.address;
  }
  whole_->open_for(task);
}

ChainReader::OpenPatch ChainReader::open_patch(const ReadTask& task, const Patch& patch) {
  ShardReader& link = links_[patch.link];
  std::vector<std::int64_t> rows(static_cast<std::size_t>(patch.rows.bytes) / sizeof(std::int64_t));
  const ReadTask list = bytes_task(task.key, patch.rows, block_bytes());
  for (std::int64_t block = 0; block < list.end_block; ++block)
    link.read(list, block, reinterpret_cast<std::byte*>(rows.data()) + block * block_bytes());
  if (std::ranges::adjacent_find(rows, std::greater_equal()) != rows.end() ||
      rows.front() < task.box.offset[0] || rows.back() >= task.box.offset[0] + task.box.shape[0]) {
    damaged("'{}' is damaged: the changed rows of '{}' are out of order or of range",
            link.path_of(patch.rows.file.name()).string(), task.key);
  }
  for (std::int64_t& row : rows) row -= task.box.offset[0];
  return {&link, bytes_task({}, patch.values, block_bytes()), std::move(rows)};
}

void ChainReader::read(const ReadTask& task, std::int64_t block, std::byte* target) {
  open_for(task);
  whole_->read(task, block, target);
  for (OpenPatch& patch : patches_) apply(patch, task, block, target);
  bytes_read = files_opened = 0;
  for (const ShardReader& link : links_) {
    bytes_read += link.bytes_read;
    files_opened += link.files_opened;
  }
}

// A row may lie across blocks, both in the piece and in the patch.
void ChainReader::apply(OpenPatch& patch, const ReadTask& task, std::int64_t block,
                        std::byte* target) const {
  patch.values.key = task.key;
  const std::int64_t row_bytes = task.location.bytes / task.box.shape[0];
  const std::int64_t first = block * block_bytes();
  const std::int64_t end = std::min(first + block_bytes(), task.location.bytes);
  for (auto row = std::ranges::lower_bound(patch.rows, first / row_bytes);
       row != patch.rows.end() && *row * row_bytes < end; ++row) {
    const std::int64_t shift = (row - patch.rows.begin() - *row) * row_bytes;
    const std::int64_t row_end = std::min((*row + 1) * row_bytes, end);
    for (std::int64_t at = std::max(*row * row_bytes, first); at < row_end;) {
      if (const std::int64_t needed = (at + shift) / block_bytes(); needed != patch.cached_block) {
        patch.cached_block = -1;
        patch.cache.resize(static_cast<std::size_t>(run_of(patch.values, needed).count));
        patch.link->read(patch.values, needed, patch.cache.data());
        patch.cached_block = needed;
      }
      const std::int64_t within = (at + shift) % block_bytes();
      const std::int64_t bytes = std::min(row_end - at, block_bytes() - within);
      std::memcpy(target + (at - first), patch.cache.data() + within,
                  static_cast<std::size_t>(bytes));
      at += bytes;
    }
  }
}

}  // namespace weft::detail
