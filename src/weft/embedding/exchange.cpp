#include "weft/embedding/exchange.hpp"

#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/kernels/profile_region.hpp"
#include "weft/embedding/detail/lookup/gather.hpp"
#include "weft/embedding/detail/routing/router.hpp"

namespace weft {
namespace {

using detail::bad_input;

template <class Byte>
void require_rows(const char* name, const detail::Rows<Byte>& rows, std::int64_t count,
                  std::int64_t row_bytes) {
  if (rows.array.has_gaps()) bad_input("exchange: the {} has gaps; copy it to a dense View", name);
  if (rows.count != count || rows.array.row_bytes != row_bytes) {
    bad_input("exchange: the {} has {} rows of {} bytes; give it {} of {}", name, rows.count,
              rows.array.row_bytes, count, row_bytes);
  }
}

void require_apart(std::span<const std::byte> read, std::span<std::byte> written) {
  const auto start = [](auto bytes) { return reinterpret_cast<std::uintptr_t>(bytes.data()); };
  if (start(read) < start(written) + written.size() && start(written) < start(read) + read.size()) {
    bad_input("exchange: the two Views overlap; use separate ones");
  }
}

template <class Id>
void write_ids(const Space& space, const Vector<const std::int64_t>& ids, Id* target) {
  Kokkos::parallel_for(
      "weft::exchange::ids", Range(space, 0, std::ssize(ids)),
      KOKKOS_LAMBDA(std::int64_t at) { target[at] = static_cast<Id>(ids(at)); });
}

}  // namespace

Exchange::Exchange(const Communicator& ranks, const Partition& partition, const Space& space)
    : router_(std::make_unique<detail::Router>(detail::ShardGroups{ranks, std::nullopt}, partition,
                                               space)) {}
Exchange::Exchange(Exchange&&) noexcept = default;
Exchange& Exchange::operator=(Exchange&&) noexcept = default;
Exchange::~Exchange() = default;

Plan Exchange::plan(const Ids& ids, const ExchangePlanOptions& options) {
  const detail::ProfileRegion region("weft::exchange::plan");
  const detail::IdList list{ids, 0, router_->partition.rows(), ""};
  return router_->plan({&list, 1}, options);
}

Vector<const std::int64_t> Exchange::pushed_ids(const Plan& plan) {
  return router_->routes_of(plan).pushes.arrived.view();
}

void Exchange::pull_rows(const Plan& plan, const detail::Rows<const std::byte>& shard,
                         const detail::Rows<std::byte>& rows) {
  const detail::ProfileRegion region("weft::exchange::pull");
  const std::int64_t row_bytes = shard.array.row_bytes;
  router_->prepare(plan, detail::Direction::pull, row_bytes, [&] {
    require_rows("shard", shard, router_->partition.local_size(router_->groups.shards.rank()),
                 row_bytes);
    require_rows("result", rows, plan.size(), row_bytes);
    require_apart(shard.array.whole(), rows.array.whole());
  });
  const detail::RowAddress* const sources = router_->pull(plan, shard.array.data, row_bytes);
  detail::gather_rows(router_->space,
                      {row_bytes, sources, rows.array.data,
                       detail::alignment_of_rows(row_bytes, shard.array.data, rows.array.data),
                       detail::Router::order_of(plan)},
                      {0, rows.count});
}

void Exchange::push_rows(const Plan& plan, const detail::Rows<const std::byte>& values,
                         const detail::Rows<std::byte>& received) {
  const detail::ProfileRegion region("weft::exchange::push");
  const std::int64_t row_bytes = values.array.row_bytes;
  router_->prepare(plan, detail::Direction::push, row_bytes, [&] {
    require_rows("View of values", values, plan.size(), row_bytes);
    require_rows("receiving View", received, plan.arrivals(), row_bytes);
    require_apart(values.array.whole(), received.array.whole());
  });
  const detail::RowAddress* const sources = router_->push(plan, values.array.data, row_bytes);
  detail::gather_rows(
      router_->space,
      {row_bytes, sources, received.array.data,
       detail::alignment_of_rows(row_bytes, values.array.data, received.array.data)},
      {0, received.count});
}

void Exchange::copy_ids(const Plan& plan, void* target, std::size_t width) {
  if (width == sizeof(std::int64_t))
    return write_ids(router_->space, pushed_ids(plan), static_cast<std::int64_t*>(target));
  write_ids(router_->space, pushed_ids(plan), static_cast<std::int32_t*>(target));
}

}  // namespace weft
