#include "weft/embedding/detail/row_blocks.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "weft/comm/collectives.hpp"
#include "weft/comm/detail/exchange.hpp"
#include "weft/core/detail/kernels.hpp"
#include "weft/state/detail/boxes.hpp"

namespace weft::detail {
namespace {

enum class Direction { to_slab, from_slab };

/// Copies between a slab in row order and the same rows grouped by owner. Each owner's group starts
/// at a multiple of `group_rows`.
void reorder(const Space& space, Direction direction, Segment slab_rows, std::int64_t ranks,
             std::int64_t group_rows, std::int64_t width, float* slab, float* by_owner) {
  Kokkos::parallel_for(
      "weft::table::reorder",
      Kokkos::TeamPolicy<Space>(space, static_cast<int>(slab_rows.count), team_size_for(space)),
      KOKKOS_LAMBDA(const Kokkos::TeamPolicy<Space>::member_type& team) {
        const std::int64_t row = team.league_rank();
        const std::int64_t owner = (slab_rows.offset + row) % ranks;
        float* const in_slab = slab + row * width;
        float* const in_group = by_owner + (owner * group_rows + row / ranks) * width;
        const float* const source = direction == Direction::to_slab ? in_group : in_slab;
        float* const target = direction == Direction::to_slab ? in_slab : in_group;
        Kokkos::parallel_for(Kokkos::TeamThreadRange(team, width),
                             [&](std::int64_t column) { target[column] = source[column]; });
      });
}

// The rows that one owner has of a slab are consecutive in its shard, so they travel straight from
// there, and to there.
class RowBlockStream final : public SlabStream {
 public:
  RowBlockStream(std::shared_ptr<const Shard> shard, Vector<float> values, std::int64_t width,
                 std::int64_t slab_bytes)
      : shard_(std::move(shard)),
        partition_(shard_->partition),
        replicas_(shard_->replicas ? shard_->replicas->size() : 1),
        values_(std::move(values)),
        width_(width),
        slab_rows_(std::max<std::int64_t>(slab_bytes / (width * std::int64_t{sizeof(float)}), 1)),
        group_rows_(divide_up(slab_rows_, partition_.ranks)) {}

  [[nodiscard]] std::int64_t slab_rows() const override { return slab_rows_; }

  [[nodiscard]] std::int64_t rounds() const override {
    return divide_up(divide_up(partition_.rows, replicas_ * partition_.ranks), slab_rows_);
  }

  /// Of that rank in this replica.
  [[nodiscard]] Segment block_of(std::int64_t rank) const {
    return blocks((shard_->replicas ? shard_->replicas->rank() : 0) * partition_.ranks + rank, 1);
  }

  void save(std::int64_t round, std::span<std::byte> slab) override {
    const Segment rows = route(round);
    exchange(shard_->space, shard_->shards, values_.data(), in_shard_, by_owner_.data(), in_groups_,
             width_);
    if (rows.count == 0) return;
    reorder_slab(Direction::to_slab, rows);
    copy_to_host(shard_->space, slab.data(), slab_.data(), std::ssize(slab));
  }

  void load(std::int64_t round, std::span<const std::byte> slab) override {
    const Segment rows = route(round);
    if (rows.count > 0) {
      copy_from_host(shard_->space, slab_.data(), slab.data(), std::ssize(slab));
      reorder_slab(Direction::from_slab, rows);
    }
    exchange(shard_->space, shard_->shards, by_owner_.data(), in_groups_, values_.data(), in_shard_,
             width_);
  }

  void finish_load() override {
    if (!shard_->replicas) return;
    std::vector<std::int64_t> counts;
    Vector<float> own;
    for (std::int64_t replica = 0; replica < replicas_; ++replica) {
      const Segment rows =
          owned_of(blocks(replica * partition_.ranks, partition_.ranks), shard_->shards.rank());
      counts.push_back(rows.count * width_);
      if (replica == shard_->replicas->rank())
        own = Vector<float>(values_.data() + rows.offset * width_,
                            static_cast<std::size_t>(counts.back()));
    }
    all_gather(shard_->space, *shard_->replicas, own, values_, counts);
  }

 private:
  [[nodiscard]] Segment blocks(std::int64_t first, std::int64_t count) const {
    const std::int64_t begin = slice_start(partition_.rows, first, replicas_ * partition_.ranks);
    return {begin,
            slice_start(partition_.rows, first + count, replicas_ * partition_.ranks) - begin};
  }

  [[nodiscard]] Segment slab_of(std::int64_t rank, std::int64_t round) const {
    const Segment block = block_of(rank);
    const std::int64_t skipped = std::min(round * slab_rows_, block.count);
    return {block.offset + skipped, std::min(slab_rows_, block.count - skipped)};
  }

  [[nodiscard]] Segment owned_of(Segment rows, std::int64_t owner) const {
    const std::int64_t begin = partition_.owned_before(rows.offset, owner);
    return {begin, partition_.owned_before(rows.offset + rows.count, owner) - begin};
  }

  /// Sets up the round's exchange, and returns the rows of this rank's slab.
  Segment route(std::int64_t round) {
    const int me = shard_->shards.rank();
    const Segment mine = slab_of(me, round);
    in_shard_.clear();
    in_groups_.clear();
    for (std::int64_t peer = 0; peer < partition_.ranks; ++peer) {
      in_shard_.push_back(owned_of(slab_of(peer, round), me));
      in_groups_.push_back({peer * group_rows_, owned_of(mine, peer).count});
    }
    by_owner_.resize(partition_.ranks * group_rows_ * width_);
    slab_.resize(mine.count * width_ * std::int64_t{sizeof(float)});
    return mine;
  }

  void reorder_slab(Direction direction, Segment rows) {
    reorder(shard_->space, direction, rows, partition_.ranks, group_rows_, width_,
            reinterpret_cast<float*>(slab_.data()), by_owner_.data());
  }

  std::shared_ptr<const Shard> shard_;
  RemainderPartition partition_;
  std::int64_t replicas_;
  Vector<float> values_;
  std::int64_t width_;
  std::int64_t slab_rows_;
  std::int64_t group_rows_;
  std::vector<Segment> in_shard_;
  std::vector<Segment> in_groups_;
  Buffer<float> by_owner_{"weft::table::slab_by_owner"};
  Buffer<std::byte> slab_{"weft::table::slab"};
};

}  // namespace

Piece as_row_block(std::string key, const std::shared_ptr<const Shard>& shard,
                   const Vector<float>& values, const Shape& row_shape, std::int64_t slab_bytes) {
  auto stream = std::make_shared<RowBlockStream>(shard, values, volume(row_shape), slab_bytes);
  const auto with_rows = [](std::int64_t rows, Shape shape) {
    shape.insert(shape.begin(), rows);
    return shape;
  };
  const Segment block = stream->block_of(shard->shards.rank());
  return {std::move(key),
          ShardedTensor::at_offset({ElementType::f32, with_rows(block.count, row_shape)},
                                   with_rows(shard->partition.rows, row_shape),
                                   with_rows(block.offset, Shape(row_shape.size()))),
          std::move(stream)};
}

}  // namespace weft::detail
