#include "weft/data/detail/records/serving/record_order.hpp"

#include <algorithm>

namespace weft::detail {
namespace {

constexpr std::int64_t records_in_run = 1 << 16;

}  // namespace

RecordOrder::RecordOrder(std::int64_t records, std::int64_t block_size,
                         std::optional<std::uint64_t> seed)
    : records_(records),
      block_size_(block_size),
      random_(seed),
      order_(records / block_size, records_in_run / block_size) {}

void RecordOrder::locate(Segment samples, std::vector<Segment>& stretches) const {
  const std::int64_t in_blocks = random_ ? records_ - records_ % block_size_ : 0;
  std::array<Shuffled, most_shuffled> blocks;
  for (std::int64_t sample = samples.offset, end = sample + samples.count; sample < end;) {
    const auto epoch = static_cast<std::uint64_t>(sample / records_);
    std::int64_t index = sample % records_;
    const std::int64_t last = std::min(records_, index + end - sample);
    sample += last - index;
    const Random random = random_.value_or(Random(0)).stream(epoch);
    // The BlockOrder takes the epoch's lowest positions.
    const auto turn = static_cast<std::int64_t>(
        random_ ? random.bits(UINT64_MAX - 1) % static_cast<std::uint64_t>(records_) : 0);
    const auto add = [&](std::int64_t unturned, std::int64_t count) {
      const std::int64_t first = unturned + turn - (unturned + turn >= records_ ? records_ : 0);
      stretches.push_back({first, std::min(count, records_ - first)});
      if (count > records_ - first) stretches.push_back({0, count - (records_ - first)});
      index += count;
    };
    while (index < std::min(last, in_blocks)) {
      std::size_t count = 0;
      for (std::int64_t block = index / block_size_;
           count < most_shuffled && block * block_size_ < std::min(last, in_blocks); ++block)
        blocks[count++] = {random, block};
      shuffle_blocks(std::span(blocks).first(count), [&](std::size_t) { return &order_; });
      std::int64_t within = index % block_size_;
      for (const Shuffled& block : std::span(blocks).first(count)) {
        add(block.index * block_size_ + within, std::min(block_size_ - within, last - index));
        within = 0;
      }
    }
    if (index < last) add(index, last - index);
  }
}

}  // namespace weft::detail
