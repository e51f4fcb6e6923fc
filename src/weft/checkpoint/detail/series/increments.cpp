#include "weft/checkpoint/detail/series/increments.hpp"

#include <array>
#include <atomic>

#include "weft/checkpoint/detail/reading/chain.hpp"
#include "weft/checkpoint/detail/saving/shard_writer.hpp"
#include "weft/comm/detail/patterns/set_union.hpp"
#include "weft/core/detail/fail.hpp"

namespace weft::detail {
namespace {

/// No two saves of a process have the same, so a table that two series save misleads neither.
std::uint64_t new_save_number() {
  static std::atomic<std::uint64_t> saves = 0;
  return ++saves;
}

/// Adds this rank's changes to a streamed item, as items. Returns their bytes.
std::int64_t add_changed_rows(const Item& whole, const ChangedRows& changes,
                              std::deque<std::string>& keys, std::vector<Item>& items) {
  std::int64_t bytes = 0;
  for (const auto& [suffix, list] : {std::pair(changed_rows_suffix, changes.changed),
                                     std::pair(removed_rows_suffix, changes.removed),
                                     std::pair(inserted_rows_suffix, changes.inserted)}) {
    if (list.total == 0) continue;
    const Extents shape(1, std::ssize(list.rows));
    // A save only reads it.
    auto* const rows = const_cast<std::byte*>(std::as_bytes(list.rows).data());
    items.push_back({.key = keys.emplace_back(fmt::format("{}{}", whole.key, suffix)),
                     .facts = {ElementType::i64, false, Extents(1, list.total)},
                     .box = {Extents(1, list.before), shape},
                     .memory = row_major(rows, sizeof(std::int64_t), shape)});
    bytes += std::ssize(std::as_bytes(list.rows));
  }
  if (changes.changed.total == 0) return bytes;
  Item& values = items.emplace_back(whole);
  values.key = keys.emplace_back(fmt::format("{}{}", whole.key, changed_values_suffix));
  values.facts.shape[0] = changes.changed.total;
  values.box.offset[0] = changes.changed.before;
  values.box.shape[0] = std::ssize(changes.changed.rows);
  values.stream = changes.values.get();
  return bytes + volume(values.box.shape) * values.memory.width;
}

/// All that must stay as it is within a chain.
std::string description_without_lengths(std::vector<Item> items) {
  for (Item& item : items) {
    if (item.is_of_list) item.facts.shape[0] = item.box.offset[0] = item.box.shape[0] = 0;
  }
  return describe_items(items, Planners(1, 1))[0].bytes();
}

}  // namespace

Increments::Keys Increments::changed_keys(const CheckpointDraft& draft, bool may_follow) {
  const std::vector<Item>& items = draft.flat->items;
  std::set<std::string> own;
  ranks_.together([&] {
    const auto before = std::exchange(fingerprints_, {});
    const std::vector<std::string> checksums = checksums_of_pieces(*draft.plan, *draft.flat);
    for (auto next = checksums.begin(); const PlannedFile& file : draft.plan->files) {
      for (const PlannedPiece& piece : file.pieces) {
        Encoder place;  // which changes when a list's growth shifts the work between replicas
        for (const Slice& slice : piece.slices) put_region(place, slice.box);
        fingerprints_[std::string(items[piece.slices.front().item].key)] += *next++ + place.bytes();
      }
    }
    for (const Item& item : items) {
      if (item.stream != nullptr)
        fingerprints_[std::string(item.key)] = fmt::format("{}", item.stream->origin());
    }
    for (const auto& [key, fingerprint] : fingerprints_) {
      const auto earlier = before.find(key);
      if (may_follow && (earlier == before.end() || earlier->second != fingerprint))
        own.insert(key);
    }
  });
  const std::vector<std::string> all = union_of(ranks_, own);
  return {all.begin(), all.end()};
}

bool Increments::reduce(CheckpointDraft& draft, bool may_follow) {
  std::vector<Item>& items = draft.flat->items;
  const auto has_suffix = [](const Item& item) { return patched_key(item.key) != item.key; };
  const std::string described = std::exchange(description_, description_without_lengths(items));
  may_follow = !ranks_.any(!may_follow || described != description_ || links_ == most_in_a_chain ||
                           std::ranges::any_of(items, has_suffix));
  const std::uint64_t earlier = std::exchange(last_save_, new_save_number());
  Keys whole = changed_keys(draft, may_follow);

  std::vector<Item> kept;
  std::array<std::int64_t, 2> bytes{};
  auto& [of_increment, of_all] = bytes;
  // A stream fails only on its own ranks, which must still take their part in the others.
  std::exception_ptr failure;
  for (const std::size_t number : draft.flat->streams()) {
    const Item& item = items[number];
    std::optional<ChangedRows> changed;
    const std::exception_ptr own =
        failure_of([&] { changed = item.stream->changes(may_follow ? earlier : 0, last_save_); });
    if (!failure) failure = own;
    if (!changed) whole.emplace(item.key);
    if (whole.contains(item.key)) continue;
    of_increment +=
        add_changed_rows(item, draft.changes.emplace_back(std::move(*changed)), draft.keys, kept);
  }
  ranks_.throw_if_any_failed(failure);
  for (const PlannedFile& file : draft.plan->files) {
    for (const PlannedPiece& piece : file.pieces) {
      of_all += piece.location.bytes;
      if (whole.contains(items[piece.slices.front().item].key))
        of_increment += piece.location.bytes;
    }
  }
  ranks_.all_reduce(std::span(bytes), Reduction::sum);
  if (!may_follow || of_increment > of_all / 2 || bytes_ + of_increment > of_all) {
    links_ = 0;
    bytes_ = 0;
    return false;
  }
  ++links_;
  bytes_ += of_increment;
  std::ranges::copy_if(items, std::back_inserter(kept),
                       [&](const Item& item) { return whole.contains(item.key); });
  items = std::move(kept);
  plan_.update(ranks_, items);
  draft.plan = &plan_;
  return true;
}

}  // namespace weft::detail
