#include "weft/embedding/detail/storage/changed_rows.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "weft/comm/detail/calls/exchange.hpp"
#include "weft/comm/detail/patterns/sparse_all_to_all.hpp"
#include "weft/core/detail/kernels/row_loops.hpp"

namespace weft::detail {
namespace {

void pack_rows(const Space& space, const float* values, const std::int64_t* rows,
               std::int64_t count, std::int64_t width, float* packed) {
  for_each_piece(
      "weft::table::pack_changes", space, 0, count, width,
      KOKKOS_LAMBDA(std::int64_t at, std::int64_t column) {
        packed[at * width + column] = values[rows[at] * width + column];
      });
}

// Both ends list their rows in ascending order. So in each round a rank tells an owner only how
// many it wants, and gets the next so many.
class ChangedValues final : public SlabStream {
 public:
  ChangedValues(std::shared_ptr<const Shard> shard, const RowArray& array,
                std::span<const Segment> blocks, std::int64_t first_row)
      : shard_(std::move(shard)),
        router_(shard_->router),
        ranks_(router_.groups.shards),
        values_(array.values.data()),
        width_(array.width),
        first_row_(first_row) {
    const std::span changed = shard_->changes->rows();
    const auto first_from = [&](std::int64_t row) {
      return std::ranges::lower_bound(changed, router_.partition.owned_before(row, ranks_.rank()));
    };
    PeerMessages lists;
    for (int peer = 0; const Segment block : blocks) {
      unsent_.emplace_back(first_from(block.offset), first_from(block.offset + block.count));
      for (Encoder& out = lists[peer++]; const std::int64_t local : unsent_.back())
        out.number(router_.partition.to_global(local, ranks_.rank()) - first_row);
    }
    for (const auto& [owner, list] : sparse_all_to_all(ranks_, lists)) {
      for (Decoder in(list.bytes()); in.has_more();) rows_.push_back(in.number());
    }
    if (!std::ranges::is_sorted(rows_)) std::ranges::stable_sort(rows_);
    most_rows_ = ranks_.all_reduce(std::ssize(rows_), Reduction::max);
  }

  [[nodiscard]] std::span<const std::int64_t> rows() const { return rows_; }

  [[nodiscard]] std::int64_t slab_rows() const override {
    return std::max<std::int64_t>(slab_bytes() / (width_ * std::int64_t{sizeof(float)}), 1);
  }

  [[nodiscard]] std::int64_t rounds() const override { return divide_up(most_rows_, slab_rows()); }

  void save(std::int64_t round, std::span<std::byte> slab) override {
    const std::size_t row_bytes = static_cast<std::size_t>(width_) * sizeof(float);
    std::vector<std::size_t> owners(slab.size() / row_bytes);
    std::vector<std::int64_t> wanted(unsent_.size());
    for (auto row = static_cast<std::size_t>(round * slab_rows()); std::size_t & owner : owners) {
      owner = static_cast<std::size_t>(router_.partition.owner(rows_[row++] + first_row_));
      ++wanted[owner];
    }
    std::vector<Segment> by_owner;
    lay_out(wanted, by_owner);
    fetch(wanted, by_owner, std::ssize(owners) * width_);
    for (std::byte* target = slab.data(); const std::size_t owner : owners) {
      std::memcpy(target, on_host_.data() + by_owner[owner].offset++ * width_, row_bytes);
      target += row_bytes;
    }
    if (round + 1 < rounds()) return;
    packed_.release();  // a state may have hundreds of streams
    arrived_.release();
    on_host_ = std::vector<float>();
  }

  // Increments are read as part of their base.
  void load(std::int64_t /*round*/, std::span<const std::byte> /*slab*/) override {}
  void finish_load() override {}

 private:
  void fetch(std::span<const std::int64_t> wanted, std::span<const Segment> by_owner,
             std::int64_t values) {
    std::vector<std::int64_t> asked(wanted.size());
    ranks_.all_to_all(wanted, asked);
    std::vector<std::int64_t> leaving;
    for (std::size_t peer = 0; peer < asked.size(); ++peer) {
      const std::span next = unsent_[peer].first(static_cast<std::size_t>(asked[peer]));
      leaving.insert(leaving.end(), next.begin(), next.end());
      unsent_[peer] = unsent_[peer].subspan(next.size());
    }
    std::vector<Segment> by_peer;
    const std::int64_t count = lay_out(asked, by_peer);
    const Space& space = router_.space;
    copy_from_host(space, leaving_.resize(count), leaving.data(), count);
    pack_rows(space, values_, leaving_.data(), count, width_, packed_.resize(count * width_));
    exchange(space, ranks_, packed_.data(), by_peer, arrived_.resize(values), by_owner, width_);
    on_host_.resize(static_cast<std::size_t>(values));
    copy_to_host(space, on_host_.data(), arrived_.data(), values);
    wait_for_kernels(space);  // also with nothing to copy, before the buffers change
  }

  std::shared_ptr<const Shard> shard_;
  const Router& router_;
  const Communicator& ranks_;
  const float* values_;
  std::int64_t width_;
  std::int64_t first_row_;
  std::vector<std::int64_t> rows_;                     // in this rank's block, of the member
  std::vector<std::span<const std::int64_t>> unsent_;  // in each rank's block, of the shard
  std::int64_t most_rows_ = 0;
  Buffer<std::int64_t> leaving_{"weft::table::changed_rows"};
  Buffer<float> packed_{"weft::table::changed_values"};
  Buffer<float> arrived_{"weft::table::changed_values"};
  std::vector<float> on_host_;
};

}  // namespace

ChangedRows changed_rows_in(const std::shared_ptr<const Shard>& shard, const RowArray& array,
                            std::span<const Segment> blocks, std::int64_t first_row) {
  auto values = std::make_shared<ChangedValues>(shard, array, blocks, first_row);
  RowNumbers changed{.rows = values->rows(), .total = std::ssize(values->rows())};
  const auto add_up = [&](const Communicator& ranks) {
    const std::vector<std::int64_t> counts = ranks.all_gather(changed.total);
    changed.before += std::reduce(counts.begin(), counts.begin() + ranks.rank());
    changed.total = std::reduce(counts.begin(), counts.end());
  };
  add_up(shard->router.groups.shards);
  if (shard->router.groups.replicas) add_up(*shard->router.groups.replicas);
  return {changed, std::move(values)};
}

}  // namespace weft::detail
