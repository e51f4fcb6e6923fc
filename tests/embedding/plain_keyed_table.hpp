#pragma once

#include <map>

#include "embedding/random_steps.hpp"
#include "weft/embedding/detail/routing/key_hash.hpp"
#include "weft/embedding/keyed_table.hpp"

namespace weft::test {

/// The key that the tests use for a small number: both ends of the range, and patterns.
inline std::int64_t key_for(std::int64_t number) {
  const auto bits = static_cast<std::uint64_t>(number);
  const std::array keys{bits / 4, ~(bits / 4), bits << 32U, Random(5).bits(bits)};
  return static_cast<std::int64_t>(keys.at(bits % 4));
}

template <class Map>
Step with_ids(Step step, const Map& new_id) {
  for (Lookup& lookup : step) {
    for (Lookup::Bag& bag : lookup.bags) std::ranges::transform(bag.ids, bag.ids.begin(), new_id);
  }
  return step;
}

inline Floats rows_of_keys_below(Table& table, std::int64_t count) {
  std::vector<std::uint64_t> keys;
  while (std::ssize(keys) < count)
    keys.push_back(static_cast<std::uint64_t>(key_for(std::ssize(keys))));
  const Plan plan = table.plan(to_space(keys));
  return to_host(table.lookup(plan));
}

/// With random replicas.
inline KeyedTable keyed_table_on(const Communicator& ranks, Dice& dice, KeyedTableOptions options,
                                 const Optimizer& optimizer) {
  int copies = 1 + dice.below(ranks.size());
  while (ranks.size() % copies != 0) --copies;
  const Mesh mesh(ranks, {{"dp", copies}, {"ep", rest}});
  options.replicas = mesh["dp"];
  options.expected_rows = dice.below(2) * dice.below(std::int64_t{200});
  return {mesh["ep"], options, optimizer};
}

/// The documented rules, with a map. The values are in a Table on one rank, in which each admission
/// takes a row that was never used.
class PlainKeyedTable {
 public:
  PlainKeyedTable(const Communicator& alone, const KeyedTableOptions& options,
                  const Optimizer& optimizer)
      : alone_(alone),
        options_(options),
        values_(alone,
                {.rows = 2000,
                 .dim = options.dim,
                 .precision = options.precision,
                 .wire = options.wire},
                optimizer) {}

  /// For a step whose ids are keys.
  void take_step(const Step& step) {
    ++steps_;
    with_ids(step, [&](std::int64_t key) { return sight(key); });
    Dice dice(0);
    take(with_ids(step, [&](std::int64_t key) { return entries_.at(key).row; }), values_, alone_,
         dice);
    if (const auto age = options_.expire_after;
        age && steps_ % std::max<std::int64_t>(*age / 8, 1) == 0)
      std::erase_if(entries_,
                    [&](const auto& entry) { return steps_ - entry.second.last_step >= *age; });
    for (const bool has_row : {true, false}) {
      std::vector<std::int64_t> keys = oldest_first(has_row);
      if (!options_.capacity || std::ssize(keys) <= *options_.capacity) continue;
      keys.resize(keys.size() -
                  static_cast<std::size_t>(*options_.capacity - *options_.capacity / 16));
      for (const std::int64_t key : keys) entries_.erase(key);
    }
  }

  void expect_like(KeyedTable& table, std::int64_t keys) {
    const KeyCounts counts = table.count_keys();
    EXPECT_EQ(counts.rows, std::ssize(oldest_first(true)));
    EXPECT_EQ(counts.waiting, std::ssize(oldest_first(false)));
    Numbers rows;
    for (std::int64_t number = 0; number < keys; ++number) {
      const auto entry = entries_.find(key_for(number));
      const bool has_row = entry != entries_.end() && entry->second.row != 0;
      rows.push_back(has_row ? entry->second.row
                             : start_row(key_for(number), values_.rows() - 1 - number));
    }
    const Plan plan = values_.plan(to_space(rows));
    EXPECT_TRUE(rows_of_keys_below(table, keys) == to_host(values_.lookup(plan)))
        << "at step " << steps_;
  }

 private:
  struct Entry {
    std::int64_t row = 0;  // which all the waiting keys share
    std::int64_t sightings = 0;
    std::int64_t last_step = 0;
  };

  std::int64_t sight(std::int64_t key) {
    Entry& entry = entries_[key];
    entry.last_step = steps_;
    if (++entry.sightings == options_.admit_after) entry.row = start_row(key, ++rows_used_);
    return key;
  }

  std::int64_t start_row(std::int64_t key, std::int64_t row) {
    const Random random = Random(options_.seed).stream(static_cast<std::uint64_t>(key));
    Floats weights;
    while (std::ssize(weights) < options_.dim)
      weights.push_back((2 * random.uniform(weights.size()) - 1) *
                        (1 / static_cast<float>(options_.dim)));
    detail::copy_from_host(Space(), values_.local_weights().data() + row * options_.dim,
                           weights.data(), options_.dim);
    return row;
  }

  [[nodiscard]] Numbers oldest_first(bool has_row) const {
    Numbers keys;
    for (const auto& [key, entry] : entries_) {
      if ((entry.row != 0) == has_row) keys.push_back(key);
    }
    std::ranges::sort(keys, {}, [&](std::int64_t key) {
      return std::pair(
          entries_.at(key).last_step,
          detail::tie_breaker_of(detail::hash_of_key(static_cast<std::uint64_t>(key))));
    });
    return keys;
  }

  Communicator alone_;
  KeyedTableOptions options_;
  Table values_;
  std::map<std::int64_t, Entry> entries_;
  std::int64_t rows_used_ = 0;
  std::int64_t steps_ = 0;
};

inline KeyedTableOptions random_keyed_options(Dice& dice) {
  const TableOptions shape = random_options(dice);
  KeyedTableOptions options{
      .dim = std::min(shape.dim, 20), .seed = shape.seed, .precision = shape.precision};
  if (dice.below(4) == 0) options.wire = ElementType::bf16;
  if (dice.below(2) == 0) options.admit_after = 2 + dice.below(4);
  if (dice.below(2) == 0) options.expire_after = 1 + dice.below(4);
  if (dice.below(2) == 0) options.capacity = 1 + dice.below(50);
  return options;
}

/// On the keys for the numbers below `keys`.
inline std::vector<Step> random_keyed_steps(Dice& dice, int dim, std::int64_t keys,
                                            std::size_t count) {
  std::vector<Step> steps = random_steps(dice, {.rows = keys, .dim = dim}, Floats(count, 1));
  for (Step& step : steps) step = with_ids(step, key_for);
  return steps;
}

}  // namespace weft::test
