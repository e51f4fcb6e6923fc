#include "weft/embedding/table.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "weft/core/detail/fail.hpp"
#include "weft/core/random.hpp"
#include "weft/embedding/detail/row_blocks.hpp"
#include "weft/embedding/detail/row_kernels.hpp"
#include "weft/embedding/detail/transfers.hpp"

namespace weft {
namespace {

using detail::bad_input;

constexpr std::int64_t max_rows = std::int64_t{1} << 40U;

void check_rate(float rate) {
  if (!std::isfinite(rate) || rate < 0) bad_input("table: the rate is {}; use 0 or more", rate);
}

void check_options(const TableOptions& options, const RowwiseAdagrad& optimizer) {
  if (options.rows < 1 || options.rows > max_rows) {
    bad_input("table: rows is {}; use 1 to 2^40", options.rows);
  }
  if (options.dim < 1 || options.dim > detail::max_dim) {
    bad_input("table: dim is {}; use 1 to {}", options.dim, detail::max_dim);
  }
  if (const float range = options.initial_range.value_or(0); !std::isfinite(range) || range < 0) {
    bad_input("table: initial_range is {}; use 0 or more", range);
  }
  check_rate(optimizer.rate);
  if (!std::isnormal(optimizer.epsilon) || optimizer.epsilon < 0) {
    bad_input("table: epsilon is {}; use a number above 0", optimizer.epsilon);
  }
}

void allocate_values(detail::Shard& shard, std::int64_t rows) {
  try {
    shard.weights = allocate<float>("weft::table::weights", rows * shard.dim);
    shard.squares = allocate<float>("weft::table::squares", rows);
  } catch (const std::exception&) {
    detail::fail(Error::Kind::internal,
                 "table: no memory for this rank's {} rows of {} floats; shard it over more nodes",
                 rows, shard.dim);
  }
}

void initialise(const detail::Shard& shard, const Random& random, float range) {
  const std::int64_t dim = shard.dim;
  const std::int64_t ranks = shard.partition.ranks;
  const std::int64_t rank = shard.shards.rank();
  float* const weights = shard.weights.data();
  Kokkos::parallel_for(
      "weft::table::initialise",
      Range(shard.space, 0, static_cast<std::int64_t>(shard.weights.size())),
      KOKKOS_LAMBDA(std::int64_t at) {
        const auto position =
            static_cast<std::uint64_t>((at / dim * ranks + rank) * dim + at % dim);
        weights[at] = range == 0 ? 0 : (2 * random.uniform(position) - 1) * range;
      });
  Kokkos::deep_copy(shard.space, shard.squares, 0.0F);
}

}  // namespace

std::int64_t Plan::size() const {
  return routes_->by_id.size();
}

struct Table::Impl {
  std::shared_ptr<detail::Shard> shard;
  RowwiseAdagrad optimizer;
  std::vector<std::shared_ptr<detail::Routes>> routes = {};  // free when no Plan shares them
};

Table::Table(const Communicator& shards, const TableOptions& options,
             const RowwiseAdagrad& optimizer) {
  const bool is_replicated = options.replicas && options.replicas->size() > 1;
  const auto shard = std::make_shared<detail::Shard>(
      detail::Shard{shards, is_replicated ? options.replicas : std::nullopt, options.space,
                    detail::RemainderPartition{options.rows, shards.size()}, options.dim});
  impl_ = std::make_unique<Impl>(Impl{shard, optimizer});

  const float range =
      options.initial_range.value_or(1 / static_cast<float>(std::max(options.dim, 1)));
  shard->require_same(fmt::format("rows {}, dim {}, initial_range {}, seed {}, rate {}, epsilon {}",
                                  options.rows, options.dim, range, options.seed, optimizer.rate,
                                  optimizer.epsilon));
  shard->together([&] {
    check_options(options, optimizer);
    allocate_values(*shard, shard->partition.local_size(shards.rank()));
    initialise(*shard, Random(options.seed), range);
  });
}

Table::Table(Table&&) noexcept = default;
Table& Table::operator=(Table&&) noexcept = default;
Table::~Table() = default;

std::int64_t Table::rows() const {
  return impl_->shard->partition.rows;
}

int Table::dim() const {
  return impl_->shard->dim;
}

void Table::set_rate(float rate) {
  check_rate(rate);
  impl_->optimizer.rate = rate;
}

Plan Table::plan(const Vector<const std::int64_t>& ids) {
  auto& pool = impl_->routes;
  auto free = std::find_if(pool.begin(), pool.end(),
                           [](const auto& routes) { return routes.use_count() == 1; });
  if (free == pool.end()) free = pool.insert(free, std::make_shared<detail::Routes>());
  detail::find_routes(*impl_->shard, ids, **free);
  return Plan(*free);
}

PulledRows Table::pull(const Plan& plan) {
  detail::Routes& routes = routes_of(plan);
  detail::pull_rows(*impl_->shard, routes);
  return PulledRows(routes.id_addresses.data());
}

Matrix<const float> Table::lookup(const Plan& plan) {
  detail::Routes& routes = routes_of(plan);
  detail::pull_rows(*impl_->shard, routes);
  float* const rows = routes.looked_up.resize(plan.size() * dim());
  detail::gather_rows(impl_->shard->space, {dim(), routes.id_addresses.data(), rows},
                      {0, plan.size()});
  return Matrix<const float>(rows, static_cast<std::size_t>(plan.size()),
                             static_cast<std::size_t>(dim()));
}

void Table::update(const Plan& plan, const Matrix<const float>& gradients) {
  detail::push_gradients(*impl_->shard, routes_of(plan), gradients, impl_->optimizer);
}

void Table::describe(State& state, const std::string& name) {
  const auto& shard = impl_->shard;
  auto& pieces = detail::contents_of(state).tensors;
  pieces.push_back(detail::as_row_block(name + ".weight", shard, shard->weights, {dim()}));
  pieces.push_back(detail::as_row_block(name + ".squares", shard, shard->squares, {}));
}

detail::Routes& Table::routes_of(const Plan& plan) const {
  const auto& pool = impl_->routes;
  if (std::find(pool.begin(), pool.end(), plan.routes_) == pool.end()) {
    bad_input("table: this plan was made by another table; make one with this table's plan()");
  }
  return *plan.routes_;
}

}  // namespace weft
