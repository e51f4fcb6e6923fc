#include "weft/reshard/detail/moving/move_plan.hpp"

#include <set>

#include "weft/comm/detail/patterns/set_union.hpp"
#include "weft/core/detail/arithmetic.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/reshard/detail/matching.hpp"
#include "weft/reshard/detail/replicas.hpp"

namespace weft::detail {
namespace {

/// A planner's answers leave in batches of about this many.
constexpr std::int64_t moves_in_a_batch = 1 << 16;

void require_source(std::string_view key, const DescribedTensor& target,
                    const DescribedTensors& sources) {
  const auto source = sources.find(key);
  if (source == sources.end()) {
    bad_input(
        "reshard: no rank has '{}' to move; add it to the source, or leave it out of the target",
        key);
  }
  if (source->second.facts == target.facts) return;
  bad_input(
      "reshard: '{}' is {} in the source, but {} in the target of rank {}; make them the same", key,
      source->second.facts.text(), target.facts.text(), target.descriptors.front().rank);
}

/// Calls `emit(provider, receiver, box)` for each part of each target. A receiver that holds a
/// replica provides for itself, and other receivers are dealt out over the replicas.
template <class Emit>
void match_tensor(DescribedTensor& source, DescribedTensor& target, const Emit& emit) {
  const TargetSharding wanted(std::move(target.descriptors), true);
  std::size_t turn = 0;
  for (std::span<const Descriptor> replicas : replicas_by_box(source.descriptors)) {
    if (source.facts.is_object)  // whose replicas need not be equal
      replicas = {std::ranges::find_if(replicas, &Descriptor::is_main), 1};
    wanted.match(replicas.front().box, [&](std::span<Overlap> overlaps) {
      for (const Overlap& overlap : overlaps) {
        for (const Receiver& receiver : overlap.receivers) {
          const auto own = std::ranges::lower_bound(replicas, receiver.rank, {}, &Descriptor::rank);
          const bool has_own = own != replicas.end() && own->rank == receiver.rank;
          emit(has_own ? *own : replicas[turn++ % replicas.size()], receiver, overlap.box);
        }
      }
    });
  }
}

/// A planner's step. An answer is whether the rank sends, its peer, its item, and a box.
void answer_moves(const PeerMessages& from, const PeerMessages& to, const SendBatch& send) {
  DescribedTensors sources = described_tensors_in(from);
  PeerMessages batch;
  std::int64_t moves = 0;
  for (auto& [key, target] : described_tensors_in(to)) {
    require_source(key, target, sources);
    if (volume(target.facts.shape) == 0) continue;
    DescribedTensor& source = sources.at(key);
    require_cover(key, source);
    match_tensor(
        source, target,
        [&](const Descriptor& provider, const Receiver& receiver, const Region& box) {
          put_region(batch[provider.rank].flag(true).number(receiver.rank).number(provider.item),
                     box);
          put_region(batch[receiver.rank].flag(false).number(provider.rank).number(receiver.item),
                     box);
          if (++moves % moves_in_a_batch == 0) send(std::exchange(batch, {}));
        });
  }
  send(batch);
}

std::vector<std::string> streamed_keys(const Communicator& ranks, std::span<const Item> from,
                                       std::span<const Item> to) {
  std::set<std::string> keys;
  for (const std::span<const Item> items : {from, to}) {
    for (const Item& item : items) {
      if (item.stream != nullptr) keys.emplace(item.key);
    }
  }
  return union_of(ranks, keys);
}

std::int64_t total_bytes(const std::map<int, PeerMoves>& peers) {
  std::int64_t bytes = 0;
  for (const auto& [peer, moves] : peers) bytes += moves.bytes;
  return bytes;
}

}  // namespace

MovePlan plan_moves(const Communicator& ranks, std::span<const Item> from,
                    std::span<const Item> to) {
  const Planners planners(ranks.size(), ranks.size());
  const PeerMessages sources = sparse_all_to_all(ranks, describe_items(from, planners));
  const PeerMessages targets = sparse_all_to_all(ranks, describe_items(to, planners));
  const PeerMessages answers = sparse_all_to_all_in_batches(
      ranks, [&](const SendBatch& send) { answer_moves(sources, targets, send); });

  MovePlan plan;
  plan.phases.try_emplace("");
  for (const std::string& key : streamed_keys(ranks, from, to)) plan.phases.try_emplace(key);
  for (const auto& [planner, message] : answers) {
    for (Decoder in(message.bytes()); in.has_more();) {
      const bool sends = in.flag();
      const int peer = in.small_number();
      const auto index = static_cast<std::size_t>(in.number());
      const Item& item = (sends ? from : to)[index];
      const auto own_phase = plan.phases.find(std::string(item.key));
      MovePhase* phase =
          &(own_phase != plan.phases.end() ? own_phase : plan.phases.begin())->second;
      if (item.facts.is_object) phase = &plan.objects;
      PeerMoves& moves = (sends ? phase->sent : phase->received)[peer];
      const Move& move = moves.moves.emplace_back(Move{index, take_region(in), moves.bytes});
      moves.bytes += move_alignment *
                     divide_up(volume(move.box.shape) * size_of(item.facts.type), move_alignment);
    }
  }
  std::vector<std::int64_t> bytes;
  bytes.reserve(plan.phases.size());
  for (const auto& [key, phase] : plan.phases)
    bytes.push_back(std::max(total_bytes(phase.sent), total_bytes(phase.received)));
  ranks.all_reduce(std::span(bytes), Reduction::max);
  auto most = bytes.begin();
  for (auto& [key, phase] : plan.phases) phase.most_bytes = *most++;
  return plan;
}

}  // namespace weft::detail
