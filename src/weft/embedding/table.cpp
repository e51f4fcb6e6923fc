#include "weft/embedding/table.hpp"

#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/kernels/profile_region.hpp"
#include "weft/embedding/detail/keyed/keyed_state.hpp"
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
  detail::Updater updater;
  std::shared_ptr<detail::RecordedSetting> optimizer;  // as it was given
  std::shared_ptr<detail::RecordedSetting> rate;
  bool allow_growth = false;
  detail::SumSender sender{shard->router};
  detail::FusedStep fused = {};
  std::vector<detail::IdList> lists = {};

  ~Impl() { detail::release_weights(shard->weight_rows); }

  [[nodiscard]] Shard& with_numbered_rows() const {
    if (shard->keyed)
      bad_input("table: a keyed table's rows have no numbers; use count_keys or lookup");
    return *shard;
  }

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
    : Table(detail::make_shard(shards, options, optimizer, space), options.precision) {
  impl_->allow_growth = options.allow_growth;
}

Table::Table(const std::shared_ptr<Shard>& shard, Precision precision)
    : impl_(new Impl{shard, detail::Updater(precision),
                     std::make_shared<detail::RecordedSetting>("optimizer",
                                                               detail::to_string(shard->optimizer)),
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
  return impl_->with_numbered_rows().router.partition;
}

Matrix<float> Table::local_weights() const {
  impl_->with_numbered_rows().changes->note_weights_exposed();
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
  record(state, name, impl_->optimizer);
  record(state, name, impl_->rate);
  if (shard->keyed) {
    detail::contents_of(state).preconditions.emplace_back(name, require_no_gradients);
    return describe_keyed(state, name, shard);
  }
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
}

}  // namespace weft
