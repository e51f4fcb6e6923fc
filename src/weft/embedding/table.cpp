#include "weft/embedding/table.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "weft/core/detail/encoding/checksum.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/kernels/profile_region.hpp"
#include "weft/core/random.hpp"
#include "weft/embedding/detail/lookup/gather.hpp"
#include "weft/embedding/detail/lookup/pooling.hpp"
#include "weft/embedding/detail/storage/row_blocks.hpp"
#include "weft/embedding/detail/storage/weights.hpp"
#include "weft/embedding/detail/update/fused_step.hpp"
#include "weft/embedding/detail/update/optimizer_state.hpp"
#include "weft/embedding/detail/update/updater.hpp"

namespace weft {
namespace {

using detail::bad_input;
using detail::Member;
using detail::Router;
using detail::RowAddress;
using detail::Shard;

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

void check_options(const TableOptions& options, std::int64_t rows) {
  if (options.dim < 1 || options.dim > detail::max_dim)
    bad_input("table: dim is {}; use 1 to {}", options.dim, detail::max_dim);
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

std::string to_string(const TableOptions& options) {
  std::string text = fmt::format(
      "rows {}, dim {}, initial_range {}, seed {}, precision {}, wire {}, allow_growth {}",
      options.rows, options.dim, range_of(options), options.seed,
      static_cast<int>(options.precision), name_of(options.wire), options.allow_growth);
  for (const auto& [name, rows] : options.members) text += fmt::format(", {} of {}", name, rows);
  return text;
}

void allocate_values(Shard& shard, std::int64_t rows) {
  try {
    shard.weight_rows = detail::allocate_weights(static_cast<std::size_t>(rows),
                                                 static_cast<std::size_t>(shard.dim));
    shard.arrays.front().values = Vector<float>(shard.weight_rows.data(), shard.weight_rows.size());
    for (detail::RowArray& array : std::span(shard.arrays).subspan(1)) {
      array.values = allocate<float>("weft::table::values", rows * array.width);
      Kokkos::deep_copy(shard.router.space, array.values, array.start);
    }
  } catch (const std::exception&) {
    detail::fail(Error::Kind::internal,
                 "table: no memory for this rank's {} rows of {} floats; shard it over more nodes",
                 rows, shard.dim);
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
        weights[at] = range == 0 ? 0 : (2 * random.uniform(position) - 1) * range;
      });
}

std::shared_ptr<Shard> make_shard(const Communicator& shards, const TableOptions& options,
                                  const Optimizer& optimizer, const Space& space) {
  const detail::ShardGroups groups{
      shards, options.replicas && options.replicas->size() > 1 ? options.replicas : std::nullopt};
  groups.require_same("table", to_string(options) + ", " + detail::to_string(optimizer));
  std::vector<Member> members = members_of(options);
  const std::int64_t rows = members.back().first_row + members.back().rows;
  groups.together([&] {
    check_options(options, rows);
    detail::check_optimizer(optimizer);
  });
  auto shard = std::make_shared<Shard>(Shard{
      {groups, options.partition.value_or(Partition::by_remainder(rows, shards.size())), space},
      options.dim,
      std::move(members),
      optimizer,
      options.precision == Precision::wide,
      options.wire,
      detail::arrays_for(optimizer, options.dim)});
  groups.together([&] {
    allocate_values(*shard, shard->router.partition.local_size(shards.rank()));
    for (const Member& member : shard->members) {
      const Random random(options.seed);
      initialise(*shard, member,
                 member.name.empty() ? random : random.stream(detail::hash_of(member.name)),
                 range_of(options));
    }
  });
  return shard;
}

Matrix<const float> matrix_at(const float* values, std::int64_t rows, int dim) {
  return Matrix<const float>(values, static_cast<std::size_t>(rows), static_cast<std::size_t>(dim));
}

float* checked_room(const Matrix<float>& result, std::int64_t rows, int dim) {
  if (static_cast<std::int64_t>(result.extent(0)) != rows ||
      (rows > 0 && result.extent_int(1) != dim) || !detail::rows_are_adjacent(result)) {
    bad_input("table: the room for the result is {} x {}; give {} x {}, without gaps",
              result.extent(0), result.extent(1), rows, dim);
  }
  return result.data();
}

}  // namespace

struct Table::Impl {
  std::shared_ptr<Shard> shard;
  bool allow_growth;
  detail::Updater updater;
  std::shared_ptr<detail::RecordedSetting> optimizer;  // as it was given
  std::shared_ptr<detail::RecordedSetting> rate;
  detail::SumSender sender{shard->router};
  detail::FusedStep fused = {};
  std::vector<detail::IdList> lists = {};

  ~Impl() { detail::release_weights(shard->weight_rows); }

  /// All ranks are alike in this, since only collective calls begin and end a fused step.
  void require_no_fused_step() const {
    if (fused.is_open()) bad_input("table: a fused step has begun; call end_step first");
  }

  /// A wrong number of lists is an Error on all ranks, in place of the plan that they are making.
  void take_lists(std::span<const Ids> given, std::optional<std::int64_t> padding) {
    require_no_fused_step();
    if (given.size() != shard->members.size()) {
      shard->router.refuse_plan(
          fmt::format("table: got {} lists of ids; give {}, one for each member", given.size(),
                      shard->members.size()));
    }
    lists.clear();
    for (const Member& member : shard->members)
      lists.push_back({given[lists.size()], member.first_row, member.rows, member.name, padding});
  }

  /// Returns where the row of each id lies. `check` also makes room for the result.
  const RowAddress* pull(const Plan& plan, const std::function<void()>& check) const {
    require_no_fused_step();
    shard->prepare_pull(plan, check);
    return shard->pull(plan);
  }

  // These write where `room` says, and fail together if it throws.

  template <class Room>
  [[nodiscard]] float* lookup(const Plan& plan, const Room& room) const {
    const detail::ProfileRegion region("weft::table::lookup");
    float* result = nullptr;
    const RowAddress* const sources = pull(plan, [&] { result = room(); });
    detail::gather_rows(
        shard->router.space,
        {shard->row_bytes(), sources, reinterpret_cast<std::byte*>(result),
         detail::alignment_of_rows(shard->row_bytes(), result), Router::order_of(plan)},
        {0, plan.size()});
    return result;
  }

  template <class Room>
  [[nodiscard]] float* pool(const Plan& plan, const Bags& bags, const Room& room) const {
    const detail::ProfileRegion region("weft::table::pool");
    const Space& space = shard->router.space;
    float* result = nullptr;
    const RowAddress* const sources = pull(plan, [&] {
      detail::check_bags(space, bags, plan.size());
      result = room();
    });
    detail::pool_rows(space, {shard->dim, detail::list_of(bags), sources, plan.size(), result},
                      bags.size());
    return result;
  }

  template <class Room>
  void weight_gradients(const Plan& plan, const Bags& bags, const Matrix<const float>& gradients,
                        const Room& room) const {
    const Space& space = shard->router.space;
    float* result = nullptr;
    const RowAddress* const sources = pull(plan, [&] {
      detail::check_bags(space, bags, plan.size());
      detail::check_gradients(gradients, bags.size(), shard->dim, "bag");
      result = room();
    });
    detail::write_weight_gradients(space, bags, sources, gradients, result);
  }
};

Table::Table(const Communicator& shards, const TableOptions& options, const Optimizer& optimizer,
             const Space& space)
    : impl_(new Impl{
          make_shard(shards, options, optimizer, space), options.allow_growth,
          detail::Updater(options.precision),
          std::make_shared<detail::RecordedSetting>("optimizer", detail::to_string(optimizer)),
          std::make_shared<detail::RecordedSetting>("rate", "", "set_rate")}) {
  set_rate(detail::rate_of(impl_->shard->optimizer));
}

Table::Table(Table&&) noexcept = default;
Table& Table::operator=(Table&&) noexcept = default;
Table::~Table() = default;

std::int64_t Table::rows() const {
  return partition().rows();
}

int Table::dim() const {
  return impl_->shard->dim;
}

const Partition& Table::partition() const {
  return impl_->shard->router.partition;
}

Matrix<float> Table::local_weights() const {
  impl_->shard->changes->note_weights_exposed();
  return impl_->shard->weight_rows;
}

void Table::set_rate(float rate) {
  detail::check_rate(rate);
  detail::rate_of(impl_->shard->optimizer) = rate;
  impl_->rate->set(fmt::format("{}", rate));
}

Plan Table::plan(std::span<const Ids> lists, const PlanOptions& options) {
  const detail::ProfileRegion region("weft::table::plan");
  impl_->take_lists(lists, std::nullopt);
  return impl_->shard->router.plan(impl_->lists, {.for_pushes = false, .space = options.space});
}

Matrix<const float> Table::lookup(const Plan& plan) {
  const auto room = [&] { return Router::results_of(plan).looked_up.resize(plan.size() * dim()); };
  return matrix_at(impl_->lookup(plan, room), plan.size(), dim());
}

void Table::lookup(const Plan& plan, const Matrix<float>& rows) {
  (void)impl_->lookup(plan, [&] { return checked_room(rows, plan.size(), dim()); });
}

Matrix<const float> Table::pool(const Plan& plan, const Bags& bags) {
  const auto room = [&] { return Router::results_of(plan).pooled.resize(bags.size() * dim()); };
  return matrix_at(impl_->pool(plan, bags, room), bags.size(), dim());
}

void Table::pool(const Plan& plan, const Bags& bags, const Matrix<float>& rows) {
  (void)impl_->pool(plan, bags, [&] { return checked_room(rows, bags.size(), dim()); });
}

PulledRows Table::lookup_in_place(const Plan& plan) {
  const detail::ProfileRegion region("weft::table::lookup");
  return PulledRows(impl_->pull(plan, [] {}));
}

Vector<const float> Table::weight_gradients(const Plan& plan, const Bags& bags,
                                            const Matrix<const float>& gradients) {
  auto& result = Router::results_of(plan).weight_gradients;
  impl_->weight_gradients(plan, bags, gradients, [&] { return result.resize(plan.size()); });
  return result.view();
}

void Table::weight_gradients(const Plan& plan, const Bags& bags,
                             const Matrix<const float>& gradients, const Vector<float>& result) {
  impl_->weight_gradients(plan, bags, gradients, [&] {
    return checked_room(Matrix<float>(result.data(), result.size(), 1), plan.size(), 1);
  });
}

void Table::accumulate(const Plan& plan, const Matrix<const float>& gradients) {
  impl_->updater.add(plan, std::nullopt, gradients);
  impl_->shard->awaits_step = true;
}

void Table::accumulate(const Plan& plan, const Bags& bags, const Matrix<const float>& gradients) {
  impl_->updater.add(plan, bags, gradients);
  impl_->shard->awaits_step = true;
}

void Table::step() {
  const detail::ProfileRegion region("weft::table::step");
  impl_->require_no_fused_step();
  impl_->rate->use(impl_->shard->router.groups.is_first());
  impl_->shard->awaits_step = false;
  impl_->updater.step(*impl_->shard, impl_->sender);
}

StepRows Table::begin_step(std::span<const Ids> lists, const StepOptions& options) {
  const detail::ProfileRegion region("weft::table::begin_step");
  Shard& shard = *impl_->shard;
  impl_->take_lists(lists, options.padding);
  const StepRows rows =
      impl_->fused.begin(shard, impl_->sender, impl_->lists, options.gradient_bound, [&] {
        if (shard.awaits_step)
          bad_input("table: it has accumulated gradients; call step before begin_step");
      });
  shard.awaits_step = true;
  return rows;
}

void Table::end_step(std::span<std::int64_t> tallies) {
  const detail::ProfileRegion region("weft::table::step");
  if (!impl_->fused.is_open()) bad_input("table: no fused step has begun; call begin_step first");
  impl_->rate->use(impl_->shard->router.groups.is_first());
  impl_->shard->awaits_step = impl_->updater.has_gradients();
  impl_->fused.end(*impl_->shard, impl_->sender, impl_->lists, tallies);
}

void Table::describe(State& state, const std::string& name) {
  const std::shared_ptr<Shard>& shard = impl_->shard;
  const auto require_no_gradients = [shard] {
    if (!shard->awaits_step) return;
    bad_input(
        "the table has accumulated gradients, which no checkpoint holds; call step first, or "
        "end_step");
  };
  for (const Member& member : shard->members) {
    for (const detail::RowArray& array : shard->arrays) {
      const std::string key =
          name + '.' + member.name + (member.name.empty() ? "" : ".") + array.name;
      detail::Piece& piece = detail::contents_of(state).tensors.emplace_back(
          detail::as_row_block(key, shard, member, array));
      piece.tensor.options.allow_shape_mismatch = impl_->allow_growth;
      detail::contents_of(state).preconditions.emplace_back(key, require_no_gradients);
    }
  }
  if (detail::counts_steps(shard->optimizer)) state.add(name + ".steps", shard->steps);
  record(state, name, impl_->optimizer);
  record(state, name, impl_->rate);
}

}  // namespace weft
