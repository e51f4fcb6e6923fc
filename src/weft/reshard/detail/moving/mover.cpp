#include "weft/reshard/detail/moving/mover.hpp"

#include <algorithm>

#include "weft/comm/detail/calls/exchange.hpp"
#include "weft/comm/detail/group.hpp"
#include "weft/comm/detail/patterns/node_memory.hpp"
#include "weft/core/detail/kernels/buffers.hpp"
#include "weft/core/detail/kernels/packing.hpp"
#include "weft/core/detail/kernels/row_loops.hpp"

namespace weft::detail {
namespace {

// A host's buffers should stay in its cache, and a GPU's be worth a launch. With many ranks,
// messages must not get too small.
std::int64_t default_buffer_bytes(int ranks) {
  return std::max<std::int64_t>(space_is_host ? 1 << 20 : 64 << 20, std::int64_t{ranks} << 16U);
}

/// The bytes between two ranks that travel in one round.
Segment share_of_round(const PeerMoves& peer, std::int64_t round, std::int64_t rounds) {
  const std::int64_t units = peer.bytes / move_alignment;
  const std::int64_t begin = slice_start(units, round, rounds);
  return {begin * move_alignment, (slice_start(units, round + 1, rounds) - begin) * move_alignment};
}

/// Calls `visit(number of the move, its array, run, place in the share)` for each move in a share.
template <class Visit>
void for_each_run(const PeerMoves& peer, std::span<const Item> items, Segment share, Visit visit) {
  if (share.count == 0) return;
  const std::vector<Move>& moves = peer.moves;
  const auto after = std::partition_point(
      moves.begin(), moves.end(), [&](const Move& move) { return move.position <= share.offset; });
  const std::int64_t share_end = share.offset + share.count;
  for (auto move = after - 1; move != moves.end() && move->position < share_end; ++move) {
    const Item& item = items[move->item];
    const std::int64_t width = item.memory.width;
    const std::int64_t begin = std::max(share.offset, move->position);
    const std::int64_t end = std::min(share_end, move->position + volume(move->box.shape) * width);
    visit(static_cast<std::size_t>(move - moves.begin()), item.memory.within(item.box, move->box),
          Run{(begin - move->position) / width, (end - begin) / width}, begin - share.offset);
  }
}

}  // namespace

struct Mover::Impl {
  Communicator ranks;
  std::int64_t buffer_bytes;
  Space space = {};
  bool is_bulk = false;
  std::int64_t room = 0;  ///< For one round's bytes.
  /// In place of `sent`. It has two halves, so that a rank can pack a round while its neighbours
  /// still read the last. Each starts with the offset of every rank's part.
  std::optional<NodeMemory> shared = std::nullopt;
  std::int64_t half = 0;
  Buffer<std::byte> sent{"weft::reshard::sent"};
  Buffer<std::byte> received{"weft::reshard::received"};
  PinnedBuffer on_host{"weft::reshard::on_host"};
  std::vector<Segment> sent_parts = {};
  std::vector<Segment> received_parts = {};

  [[nodiscard]] std::int64_t rounds_of(const MovePhase& phase) const {
    return divide_up(phase.most_bytes, buffer_bytes);
  }

  [[nodiscard]] std::int64_t offsets_bytes() const { return divide_up(ranks.size(), 8) * 64; }

  /// The half that this round uses, if this rank can read that one's.
  [[nodiscard]] std::byte* half_of(int rank) const {
    std::byte* const memory = shared ? shared->of(rank) : nullptr;
    return memory != nullptr ? memory + half * (offsets_bytes() + room) : nullptr;
  }

  static bool is_in_space(const Strided& array) { return space_is_host || array.is_on_device; }

  /// Between a run of an array and dense memory of `Space`.
  void copy(const Strided& array, Run run, std::byte* dense, bool gathers, bool past_caches) {
    const auto on_the_host = [&](std::byte* place, std::int64_t begin, std::int64_t end) {
      StridedCopier copier(past_caches);
      const Run part{run.first + begin, end - begin};
      place += begin * array.width;
      return gathers ? copier.gather(array, part, place) : copier.scatter(place, array, part);
    };
    if (use_host_loops() && !array.is_on_device) {
      return in_stretches(
          "weft::reshard::copy", 0, run.count,
          [&](std::int64_t begin, std::int64_t end) { on_the_host(dense, begin, end); });
    }
    if (is_in_space(array)) {
      const StridedBytes bytes = strided_bytes(array, run);
      return gathers ? pack_strided(space, bytes, dense) : unpack_strided(space, dense, bytes);
    }
    const std::int64_t bytes = run.count * array.width;
    std::byte* const staged = on_host.at_least(bytes);
    if (!gathers) copy_to_host(space, staged, dense, bytes);
    on_the_host(staged, 0, run.count);
    if (gathers) copy_from_host(space, dense, staged, bytes);
  }

  /// What a rank keeps needs no buffer if either side is dense.
  void copy_own(const Strided& source, const Strided& target, Run run) {
    if (source.base + source.offset_of(run.first) == target.base + target.offset_of(run.first))
      return;
    if (const auto offset = target.dense_offset_of(run); offset && is_in_space(target))
      return copy(source, run, target.base + *offset, true, is_bulk);
    if (const auto offset = source.dense_offset_of(run); offset && is_in_space(source))
      return copy(target, run, source.base + *offset, false, is_bulk);
    copy(source, run, received.data(), true, false);
    copy(target, run, received.data(), false, is_bulk);
  }

  /// Packs this rank's share of a round for each peer, and returns the buffer.
  const std::byte* pack(const MovePhase& phase, std::int64_t round, std::span<const Item> from) {
    std::byte* const own_half = half_of(ranks.rank());
    std::byte* const buffer = shared ? own_half + offsets_bytes() : sent.data();
    sent_parts.assign(static_cast<std::size_t>(ranks.size()), {});
    std::int64_t end = 0;
    for (const auto& [peer, moves] : phase.sent) {
      if (peer == ranks.rank()) continue;
      const Segment share = share_of_round(moves, round, rounds_of(phase));
      for_each_run(moves, from, share,
                   [&](std::size_t, const Strided& array, Run run, std::int64_t place) {
                     copy(array, run, buffer + end + place, true, false);
                   });
      if (half_of(peer) != nullptr) {
        reinterpret_cast<std::int64_t*>(own_half)[peer] = end;
      } else {
        sent_parts[static_cast<std::size_t>(peer)] = {end, share.count};
      }
      end += share.count;
    }
    return buffer;
  }

  void transfer(const MovePhase& phase, std::int64_t round, const std::byte* packed) {
    received_parts.assign(static_cast<std::size_t>(ranks.size()), {});
    std::int64_t end = 0;
    for (const auto& [peer, moves] : phase.received) {
      if (peer == ranks.rank() || half_of(peer) != nullptr) continue;
      const std::int64_t bytes = share_of_round(moves, round, rounds_of(phase)).count;
      received_parts[static_cast<std::size_t>(peer)] = {std::exchange(end, end + bytes), bytes};
    }
    exchange(space, ranks, packed, sent_parts, received.data(), received_parts);
    if (shared) ranks.barrier();
  }

  void unpack(const MovePhase& phase, std::int64_t round, std::span<const Item> to) {
    for (const auto& [peer, moves] : phase.received) {
      if (peer == ranks.rank()) continue;
      std::byte* const theirs = half_of(peer);
      std::byte* const part =
          theirs != nullptr
              ? theirs + offsets_bytes() +
                    reinterpret_cast<const std::int64_t*>(theirs)[ranks.rank()]
              : received.data() + received_parts[static_cast<std::size_t>(peer)].offset;
      for_each_run(moves, to, share_of_round(moves, round, rounds_of(phase)),
                   [&](std::size_t, const Strided& array, Run run, std::int64_t place) {
                     copy(array, run, part + place, false, is_bulk);
                   });
    }
  }

  void keep_own(const MovePhase& phase, std::int64_t round, std::span<const Item> from,
                std::span<const Item> to) {
    const auto own = phase.sent.find(ranks.rank());
    if (own == phase.sent.end()) return;
    for_each_run(own->second, from, share_of_round(own->second, round, rounds_of(phase)),
                 [&](std::size_t index, const Strided& source, Run run, std::int64_t) {
                   const Move& move = phase.received.at(ranks.rank()).moves[index];
                   copy_own(source, to[move.item].memory.within(to[move.item].box, move.box), run);
                 });
  }
};

Mover::Mover(const Communicator& ranks, std::int64_t buffer_bytes)
    : impl_(new Impl{ranks, buffer_bytes > 0 ? buffer_bytes : default_buffer_bytes(ranks.size())}) {
}

Mover::~Mover() = default;

void Mover::reserve(const MovePlan& plan) {
  const Communicator& ranks = impl_->ranks;
  std::int64_t room = 0;
  for (const auto& [key, phase] : plan.phases) room = std::max(room, phase.most_bytes);
  room = divide_up(std::min(room, impl_->buffer_bytes) + move_alignment * ranks.size(), 64) * 64;
  if (room <= impl_->room) return;
  impl_->room = 0;
  const bool shares = space_is_host && !group_of(ranks).job->nccl;
  ranks.together([&] {
    impl_->received.at_least(room);
    if (!shares) impl_->sent.at_least(room);
  });
  if (shares) impl_->shared.emplace(ranks, 2 * (impl_->offsets_bytes() + room));
  impl_->room = room;
}

void Mover::run(const MovePhase& phase, std::span<const Item> from, std::span<const Item> to) {
  impl_->is_bulk = phase.most_bytes > beyond_caches / 4;
  for (std::int64_t round = 0; round < impl_->rounds_of(phase); ++round) {
    impl_->half = 1 - impl_->half;
    impl_->transfer(phase, round, impl_->pack(phase, round, from));
    impl_->unpack(phase, round, to);
    impl_->keep_own(phase, round, from, to);
  }
  wait_for_kernels(impl_->space);
}

}  // namespace weft::detail
