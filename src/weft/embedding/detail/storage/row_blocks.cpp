#include "weft/embedding/detail/storage/row_blocks.hpp"

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "weft/comm/collectives.hpp"
#include "weft/comm/detail/calls/exchange.hpp"
#include "weft/core/detail/kernels/row_loops.hpp"
#include "weft/embedding/detail/storage/changed_rows.hpp"

namespace weft::detail {
namespace {

enum class Copy { to_slab, from_slab };

/// Copies between a slab in row order and the same rows grouped by owner. There, local row r of
/// owner p is row `origins[p] + r`.
void reorder(const Space& space, Copy copy, const Partition& partition, Segment slab_rows,
             const std::int64_t* origins, std::int64_t width, float* slab, float* by_owner) {
  Kokkos::parallel_for(
      "weft::table::reorder", teams_for_rows(space, slab_rows.count, width),
      KOKKOS_LAMBDA(const Team& team) {
        const std::int64_t row = row_of_thread(team);
        if (row >= slab_rows.count) return;
        const std::int64_t id = slab_rows.offset + row;
        float* const in_slab = slab + row * width;
        float* const in_group =
            by_owner + (origins[partition.owner(id)] + partition.to_local(id)) * width;
        const float* const source = copy == Copy::to_slab ? in_group : in_slab;
        float* const target = copy == Copy::to_slab ? in_slab : in_group;
        Kokkos::parallel_for(Kokkos::ThreadVectorRange(team, width),
                             [&](std::int64_t column) { target[column] = source[column]; });
      });
}

/// `reorder` to a slab on a host, with the rows of the owner `me` taken from its shard.
void interleave_rows(const Partition& partition, Segment slab_rows, const std::int64_t* origins,
                     std::int64_t width, const float* by_owner, int me, const float* shard,
                     std::byte* slab) {
  const auto row_bytes = static_cast<std::size_t>(width) * sizeof(float);
  in_stretches(
      "weft::table::reorder", 0, slab_rows.count, [=](std::int64_t begin, std::int64_t end) {
        for (std::int64_t row = begin; row < end; ++row) {
          const int owner = partition.owner(slab_rows.offset + row);
          const std::int64_t local = partition.to_local(slab_rows.offset + row);
          std::memcpy(
              slab + static_cast<std::size_t>(row) * row_bytes,
              owner == me ? shard + local * width : by_owner + (origins[owner] + local) * width,
              row_bytes);
        }
      });
}

// The rows that one owner has of a slab are consecutive in its shard, so they travel straight from
// there, and to there.
class RowBlockStream final : public SlabStream {
 public:
  RowBlockStream(std::shared_ptr<const Shard> shard, const Member& member, const RowArray& array)
      : shard_(std::move(shard)),
        router_(shard_->router),
        rows_{member.first_row, member.rows},
        array_(array),
        width_(array.width),
        ranks_(router_.groups.shards.size()),
        replicas_(router_.groups.copies()),
        own_replica_(router_.groups.own_copy()) {}

  [[nodiscard]] std::int64_t slab_rows() const override {
    return std::max<std::int64_t>(slab_bytes() / (width_ * std::int64_t{sizeof(float)}), 1);
  }

  [[nodiscard]] std::int64_t rounds() const override {
    return divide_up(divide_up(rows_.count, replicas_ * ranks_), slab_rows());
  }

  /// Of that rank in this replica.
  [[nodiscard]] Segment block_of(int rank) const { return blocks(own_replica_ * ranks_ + rank, 1); }

  void save(std::int64_t round, std::span<std::byte> slab) override {
    const Segment rows = route(round);
    if (use_host_loops()) return save_on_host(round, rows, slab.data());
    exchange(router_.space, router_.groups.shards, array_.values.data(), in_shard_,
             by_owner_.data(), in_groups_, width_);
    if (rows.count > 0) reorder_slab(Copy::to_slab, rows);
    copy_to_host(router_.space, slab.data(), slab_.data(), std::ssize(slab));
    release_after(round);
  }

  void load(std::int64_t round, std::span<const std::byte> slab) override {
    const Segment rows = route(round);
    shard_->changes->note_load();
    copy_from_host(router_.space, slab_.data(), slab.data(), std::ssize(slab));
    if (rows.count > 0) reorder_slab(Copy::from_slab, rows);
    exchange(router_.space, router_.groups.shards, by_owner_.data(), in_groups_,
             array_.values.data(), in_shard_, width_);
    release_after(round);
  }

  void finish_load() override {
    if (!router_.groups.replicas) return;
    const auto held_of = [&](Segment rows) {
      const Segment owned = owned_of(rows, router_.groups.shards.rank());
      return Vector<float>(array_.values.data() + owned.offset * width_,
                           static_cast<std::size_t>(owned.count * width_));
    };
    std::vector<std::int64_t> counts;
    counts.reserve(static_cast<std::size_t>(replicas_));
    for (std::int64_t replica = 0; replica < replicas_; ++replica)
      counts.push_back(std::ssize(held_of(blocks(replica * ranks_, ranks_))));
    all_gather(router_.space, *router_.groups.replicas,
               held_of(blocks(own_replica_ * ranks_, ranks_)), held_of(rows_), counts);
  }

  std::optional<ChangedRows> changes(std::uint64_t earlier, std::uint64_t now) override {
    shard_->changes->advance(router_, earlier, now, shard_->weight_rows.use_count() > 1);
    if (!shard_->changes->knows(&array_ == &shard_->arrays.front())) return std::nullopt;
    std::vector<Segment> all_blocks;
    all_blocks.reserve(static_cast<std::size_t>(ranks_));
    for (int rank = 0; rank < ranks_; ++rank) all_blocks.push_back(block_of(rank));
    return changed_rows_in(shard_, array_, all_blocks, rows_.offset);
  }

  [[nodiscard]] const void* origin() const override {
    const Segment own = owned_of(rows_, router_.groups.shards.rank());
    return own.count == 0 ? nullptr : array_.values.data() + own.offset * width_;
  }

 private:
  [[nodiscard]] Segment blocks(std::int64_t first, std::int64_t count) const {
    const std::int64_t begin = slice_start(rows_.count, first, replicas_ * ranks_);
    return {rows_.offset + begin,
            slice_start(rows_.count, first + count, replicas_ * ranks_) - begin};
  }

  [[nodiscard]] Segment slab_of(int rank, std::int64_t round) const {
    const Segment block = block_of(rank);
    const std::int64_t skipped = std::min(round * slab_rows(), block.count);
    return {block.offset + skipped, std::min(slab_rows(), block.count - skipped)};
  }

  [[nodiscard]] Segment owned_of(Segment rows, int owner) const {
    const std::int64_t begin = router_.partition.owned_before(rows.offset, owner);
    return {begin, router_.partition.owned_before(rows.offset + rows.count, owner) - begin};
  }

  /// Sets up the round's exchange, and returns the rows of this rank's slab.
  Segment route(std::int64_t round) {
    const int me = router_.groups.shards.rank();
    const Segment mine = slab_of(me, round);
    in_shard_.clear();
    in_groups_.clear();
    std::vector<std::int64_t> origins;
    std::int64_t grouped = 0;
    for (int peer = 0; peer < ranks_; ++peer) {
      const Segment owned = owned_of(mine, peer);
      in_shard_.push_back(owned_of(slab_of(peer, round), me));
      in_groups_.push_back({grouped, owned.count});
      origins.push_back(grouped - owned.offset);
      grouped += owned.count;
    }
    copy_from_host(router_.space, origins_.resize(ranks_), origins.data(), ranks_);
    by_owner_.resize(mine.count * width_);
    slab_.resize(mine.count * width_ * std::int64_t{sizeof(float)});
    return mine;
  }

  /// With one pass over the rows: this rank's own are not sent, and all go straight into the slab.
  void save_on_host(std::int64_t round, Segment rows, std::byte* slab) {
    const auto me = static_cast<std::size_t>(router_.groups.shards.rank());
    const Segment own = in_shard_[me];
    in_shard_[me].count = in_groups_[me].count = 0;
    exchange(router_.space, router_.groups.shards, array_.values.data(), in_shard_,
             by_owner_.data(), in_groups_, width_);
    wait_for_kernels(router_.space);
    if (own.count < rows.count) {
      interleave_rows(router_.partition, rows, origins_.data(), width_, by_owner_.data(),
                      static_cast<int>(me), array_.values.data(), slab);
    } else if (rows.count > 0) {
      std::memcpy(slab, array_.values.data() + own.offset * width_,
                  static_cast<std::size_t>(rows.count * width_) * sizeof(float));
    }
    release_after(round);
  }

  void reorder_slab(Copy copy, Segment rows) {
    reorder(router_.space, copy, router_.partition, rows, origins_.data(), width_,
            reinterpret_cast<float*>(slab_.data()), by_owner_.data());
  }

  // A state may have hundreds of streams.
  void release_after(std::int64_t round) {
    if (round + 1 < rounds()) return;
    wait_for_kernels(router_.space);
    by_owner_.release();
    slab_.release();
  }

  std::shared_ptr<const Shard> shard_;
  const Router& router_;
  Segment rows_;
  const RowArray& array_;  // the shard's
  std::int64_t width_;
  std::int64_t ranks_;
  std::int64_t replicas_;
  std::int64_t own_replica_;
  std::vector<Segment> in_shard_;
  std::vector<Segment> in_groups_;
  Buffer<std::int64_t> origins_{"weft::table::slab_origins"};
  Buffer<float> by_owner_{"weft::table::slab_by_owner"};
  Buffer<std::byte> slab_{"weft::table::slab"};
};

}  // namespace

Piece as_row_block(std::string key, const std::shared_ptr<const Shard>& shard, const Member& member,
                   const RowArray& array) {
  auto stream = std::make_shared<RowBlockStream>(shard, member, array);
  const auto with_columns = [&](std::int64_t rows, std::int64_t columns) {
    return array.has_columns ? Shape{rows, columns} : Shape{rows};
  };
  const std::int64_t width = array.width;
  const Segment block = stream->block_of(shard->router.groups.shards.rank());
  return {std::move(key),
          ShardedTensor::at_offset({array.type, with_columns(block.count, width)},
                                   with_columns(member.rows, width),
                                   with_columns(block.offset - member.first_row, 0)),
          std::move(stream)};
}

}  // namespace weft::detail
