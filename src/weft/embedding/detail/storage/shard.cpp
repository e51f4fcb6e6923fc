#include "weft/embedding/detail/storage/shard.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "weft/core/detail/encoding/checksum.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/core/random.hpp"
#include "weft/embedding/detail/keyed/keyed_rows.hpp"
#include "weft/embedding/detail/storage/weights.hpp"
#include "weft/embedding/detail/update/optimizer_state.hpp"

namespace weft::detail {
namespace {

constexpr std::int64_t max_rows = std::int64_t{1} << 40U;

std::vector<Member> members_of(const TableOptions& options) {
  if (options.rows != 0 && !options.members.empty())
    bad_input("table: it has both rows and members; give one");
  std::vector<Member> members;
  std::set<std::string> names;
  std::int64_t total = 0;
  for (const auto& [name, rows] : options.members.empty()
                                      ? std::vector{TableOptions::Member{"", options.rows}}
                                      : options.members) {
    if (rows < 1 || rows > max_rows - total)
      bad_input("table: rows is {}; use 1 or more, and up to 2^40 in all", rows);
    if (!names.insert(name).second || name.empty() != options.members.empty()) {
      bad_input("table: a member is named '{}'; give each a name of its own", name);
    }
    members.push_back({name, std::exchange(total, total + rows), rows});
  }
  return members;
}

float range_of(const TableOptions& options) {
  return options.initial_range.value_or(1 / static_cast<float>(std::max(options.dim, 1)));
}

void check_table_options(const TableOptions& options, std::int64_t rows) {
  if (options.dim < 1 || options.dim > max_dim)
    bad_input("table: dim is {}; use 1 to {}", options.dim, max_dim);
  if (!std::isfinite(range_of(options)) || range_of(options) < 0)
    bad_input("table: initial_range is {}; use 0 or more", range_of(options));
  if (options.wire != ElementType::f32 && options.wire != ElementType::f16 &&
      options.wire != ElementType::bf16) {
    bad_input("table: wire is {}; use F32, F16 or BF16", name_of(options.wire));
  }
  if (options.partition && options.partition->rows() != rows) {
    bad_input("table: the partition has {} rows; give it the table's {}", options.partition->rows(),
              rows);
  }
}

std::string text_of_options(const TableOptions& options) {
  std::string text = fmt::format(
      "rows {}, dim {}, initial_range {}, seed {}, precision {}, wire {}, allow_growth {}",
      options.rows, options.dim, range_of(options), options.seed,
      static_cast<int>(options.precision), name_of(options.wire), options.allow_growth);
  for (const auto& [name, rows] : options.members) text += fmt::format(", {} of {}", name, rows);
  return text;
}

void allocate_values(Shard& shard, std::int64_t rows) {
  try {
    shard.weight_rows =
        allocate_weights(static_cast<std::size_t>(rows), static_cast<std::size_t>(shard.dim));
    shard.arrays.front().values = Vector<float>(shard.weight_rows.data(), shard.weight_rows.size());
    for (RowArray& array : std::span(shard.arrays).subspan(1)) {
      array.values = allocate<float>("weft::table::values", rows * array.width);
      Kokkos::deep_copy(shard.router.space, array.values, array.start);
    }
  } catch (const std::exception&) {
    fail(Error::Kind::internal,
         "table: no memory for this rank's {} rows of {} floats; shard it over more nodes", rows,
         shard.dim);
  }
}

// By the position within the member, so that a member's start does not change when another grows.
void initialise(const Shard& shard, const Member& member, const Random& random, float range) {
  const Partition partition = shard.router.partition;
  const int rank = shard.router.groups.shards.rank();
  const std::int64_t dim = shard.dim;
  const std::int64_t first_row = member.first_row;
  float* const weights = shard.weights();
  Kokkos::parallel_for(
      "weft::table::initialise",
      Range(shard.router.space, partition.owned_before(first_row, rank) * dim,
            partition.owned_before(first_row + member.rows, rank) * dim),
      KOKKOS_LAMBDA(std::int64_t at) {
        const auto position = static_cast<std::uint64_t>(
            (partition.to_global(at / dim, rank) - first_row) * dim + at % dim);
        weights[at] = first_weight(random, position, range);
      });
}

/// Without its values. `key_rules` is empty unless it is keyed.
std::shared_ptr<Shard> make_empty_shard(const Communicator& shards, const TableOptions& options,
                                        const std::string& key_rules, const Optimizer& optimizer,
                                        const Space& space) {
  const ShardGroups groups{
      shards, options.replicas && options.replicas->size() > 1 ? options.replicas : std::nullopt};
  groups.require_same("table", text_of_options(options) + key_rules + ", " + to_string(optimizer));
  std::vector<Member> members = members_of(options);
  const std::int64_t rows = members.back().first_row + members.back().rows;
  groups.together([&] {
    check_table_options(options, rows);
    check_optimizer(optimizer);
  });
  return std::make_shared<Shard>(
      Shard{{groups, options.partition.value_or(Partition::by_remainder(rows, shards.size())),
             space, !key_rules.empty()},
            options.dim,
            std::move(members),
            optimizer,
            options.precision == Precision::wide,
            options.wire,
            arrays_for(optimizer, options.dim)});
}

}  // namespace

std::shared_ptr<Shard> make_shard(const Communicator& shards, const TableOptions& options,
                                  const Optimizer& optimizer, const Space& space) {
  auto shard = make_empty_shard(shards, options, "", optimizer, space);
  shard->router.groups.together([&] {
    allocate_values(*shard, shard->router.partition.local_size(shards.rank()));
    for (const Member& member : shard->members) {
      const Random random(options.seed);
      initialise(*shard, member, member.name.empty() ? random : random.stream(hash_of(member.name)),
                 range_of(options));
    }
  });
  return shard;
}

std::shared_ptr<Shard> make_keyed_shard(const Communicator& shards,
                                        const KeyedTableOptions& options,
                                        const Optimizer& optimizer, const Space& space) {
  const TableOptions common{.rows = 1,
                            .dim = options.dim,
                            .replicas = options.replicas,
                            .initial_range = options.initial_range,
                            .seed = options.seed,
                            .precision = options.precision,
                            .wire = options.wire};
  const KeyRules rules{options.seed, range_of(common), options.admit_after, options.expire_after,
                       options.capacity};
  auto shard = make_empty_shard(shards, common, ", " + rules.to_string(), optimizer, space);
  shard->router.groups.together(
      [&] { shard->keyed = std::make_shared<KeyedRows>(*shard, rules, options.expected_rows); });
  return shard;
}

std::array<MinMax, 2> Shard::prepare_pull(const Plan& plan, const std::function<void()>& check,
                                          std::array<std::int64_t, 2> values) {
  const auto check_all = [&] {
    check();
    if (wire != ElementType::f32) Router::make_room_to_widen(plan, dim);
    const Routes& routes = Router::counts_of(plan);
    if (keyed) keyed->make_room_to_find(routes.hops.at(routes.last_hop()).arrivals);
  };
  return router.prepare(plan, Direction::pull, dim * size_of(wire), std::cref(check_all), values);
}

const RowAddress* Shard::pull(const Plan& plan) {
  const auto find = [this](const Buffer<std::int64_t>& arrivals, RowAddress* addresses) {
    keyed->find(arrivals, addresses);
  };
  if (wire != ElementType::f32) return router.pull_rounded(plan, weights(), dim, wire, find);
  return router.pull(plan, arrays.front().bytes(), row_bytes(), find);
}

void Shard::finish_step() {
  ++steps;
  if (keyed) keyed->drop_old_keys();
}

}  // namespace weft::detail
