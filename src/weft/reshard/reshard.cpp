#include "weft/reshard/reshard.hpp"

#include <algorithm>
#include <optional>

#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/kernels/profile_region.hpp"
#include "weft/reshard/detail/lists/list_pieces.hpp"
#include "weft/reshard/detail/moving/aliasing.hpp"
#include "weft/reshard/detail/moving/mover.hpp"
#include "weft/reshard/detail/moving/shared_values.hpp"
#include "weft/reshard/detail/moving/stream_in_memory.hpp"
#include "weft/reshard/detail/recorded_settings.hpp"
#include "weft/state/detail/device_memory.hpp"

namespace weft {
namespace {

using detail::FlatState;

/// Their sizes may change from one run to the next, so they travel as messages.
void move_objects(const Communicator& ranks, const detail::MovePhase& phase, const FlatState& from,
                  FlatState& to) {
  if (!ranks.any(!phase.sent.empty())) return;
  detail::PeerMessages outgoing;
  for (const auto& [peer, moves] : phase.sent) {
    for (const detail::Move& move : moves.moves) {
      const detail::Strided& bytes = from.items[move.item].memory;
      outgoing[peer].text(
          {reinterpret_cast<const char*>(bytes.base), static_cast<std::size_t>(bytes.shape[0])});
    }
  }
  for (const auto& [peer, message] : detail::sparse_all_to_all(ranks, outgoing)) {
    detail::Decoder in(message.bytes());
    for (const detail::Move& move : phase.received.at(peer).moves) {
      const std::string_view bytes = in.text();
      to.make_room(to.items[move.item], std::ssize(bytes));
      std::memcpy(to.items[move.item].memory.base, bytes.data(), bytes.size());
    }
  }
}

std::string description_of(const FlatState& flat) {
  return describe_items(flat.items, detail::Planners(1, 1))[0].bytes();
}

}  // namespace

struct Resharder::Impl {
  Impl(const Communicator& group, const ReshardOptions& given)
      : ranks(group), options(given), mover(group, given.buffer_bytes) {}

  void update_plan(const FlatState& from, const FlatState& to) {
    std::pair now(description_of(from), description_of(to));
    if (!ranks.any(now != planned_for)) return;
    planned_for.reset();
    ranks.require_same("reshard: buffer_bytes", std::to_string(options.buffer_bytes));
    if (options.buffer_bytes < 0) {
      detail::bad_input("reshard: buffer_bytes is {}; use more than 0, or 0 for the default",
                        options.buffer_bytes);
    }
    plan = plan_moves(ranks, from.items, to.items);
    mover.reserve(plan);
    planned_for = std::move(now);
  }

  void move_tensors(FlatState& from, FlatState& to) {
    for (const auto& entry : plan.phases) {
      std::optional<detail::StreamInMemory> source;
      std::optional<detail::StreamInMemory> target;
      ranks.together([&] {
        source.emplace(from, entry.first);
        target.emplace(to, entry.first);
      });
      if (entry.second.most_bytes == 0) continue;
      source->fill_from_stream();
      mover.run(entry.second, from.items, to.items);
      target->write_to_stream();
    }
  }

  Communicator ranks;
  ReshardOptions options;
  detail::Mover mover;
  detail::MovePlan plan;
  std::optional<std::pair<std::string, std::string>> planned_for;
};

Resharder::Resharder(const Communicator& ranks, const ReshardOptions& options)
    : impl_(std::make_unique<Impl>(ranks, options)) {}

Resharder::Resharder(Resharder&&) noexcept = default;
Resharder& Resharder::operator=(Resharder&&) noexcept = default;
Resharder::~Resharder() = default;

void Resharder::run(const State& from, State& to) {
  const detail::ProfileRegion region("weft::reshard");
  const Communicator& ranks = impl_->ranks;
  std::optional<FlatState> source;
  std::optional<FlatState> target;
  ranks.together([&] {
    detail::wait_for_kernels();
    source.emplace(detail::contents_of(from), FlatState::Use::save);
    target.emplace(detail::contents_of(to), FlatState::Use::load);
    detail::wait_for_kernels();  // those of the factories
    require_separate_memory(source->items, target->items);
  });
  const detail::SharedValues values = shared_values_to_move(ranks, *source, *target);
  add_lists_to_save(ranks, *source);
  const detail::ListLoads lists(ranks, *target, [&](const std::string& key) {
    const auto item = std::ranges::find(source->items, key, &detail::Item::key);
    return item == source->items.end() ? nullptr : &item->facts;
  });
  impl_->update_plan(*source, *target);

  impl_->move_tensors(*source, *target);
  move_objects(ranks, impl_->plan.objects, *source, *target);
  for (const auto& [key, variable] : target->variables)
    variable->set(values.common.at(std::string(key)));
  compare_recorded_settings(ranks, *target, values.settings);
  ranks.together([&] { target->finish_load({}); });
  lists.finish({});
}

}  // namespace weft
