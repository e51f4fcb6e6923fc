#pragma once

#include <memory>
#include <string>

#include "weft/comm/detail/calls/view_calls.hpp"
#include "weft/embedding/partition.hpp"
#include "weft/embedding/plan.hpp"

namespace weft {

namespace detail {

template <class Byte>
struct Rows {
  Array<Byte> array;
  std::int64_t count;
};

template <class Byte, class View>
Rows<Byte> rows_of(const View& view) {
  static_assert(static_cast<int>(View::traits::rank) >= 1, "rows need an axis");
  return {array_of<Byte>(view), static_cast<std::int64_t>(view.extent(0))};
}

template <class View>
using Like = Kokkos::View<
    typename View::non_const_data_type,
    std::conditional_t<is_flat<View>, Kokkos::LayoutRight, typename View::array_layout>,
    Space::memory_space>;

/// Not initialised, with rows like those of `view`.
template <class View>
Like<View> allocate_like(const char* label, const View& view, std::int64_t rows) {
  Kokkos::LayoutRight layout(static_cast<std::size_t>(rows));
  for (int axis = 1; axis < static_cast<int>(View::traits::rank); ++axis)
    layout.dimension[axis] = view.extent(axis);
  return Like<View>(Kokkos::view_alloc(Kokkos::WithoutInitializing, std::string(label)), layout);
}

}  // namespace detail

template <class IdView, class ValueView>
struct Pushed {
  IdView ids;
  ValueView values;
};

/// DGL's sparse push and pull, for rows of any type and shape that a Partition deals out over a
/// group.
///
/// Every call is collective, and a rank without ids or without rows takes part with empty Views.
/// Work is ordered on `space` like a kernel. A bad id or View is an Error on all ranks.
class Exchange {
 public:
  /// All ranks give the same partition, with a part for each.
  Exchange(const Communicator& ranks, const Partition& partition, const Space& space = {});
  Exchange(Exchange&& other) noexcept;
  Exchange& operator=(Exchange&& other) noexcept;
  ~Exchange();

  /// For under 2^31 ids, which may repeat. They may be changed on return.
  [[nodiscard]] Plan plan(const Ids& ids, const ExchangePlanOptions& options = {});

  /// Row k of `rows` becomes the row of the plan's id k, from its owner's `shard`. A repeated id
  /// travels once.
  template <detail::RowView Shard, detail::ReceiverOf<Shard> Rows>
  void pull(const Plan& plan, const Shard& shard, const Rows& rows) {
    pull_rows(plan, detail::rows_of<const std::byte>(shard), detail::rows_of<std::byte>(rows));
  }

  /// Hands row k of `values` to the owner of the plan's id k. `received` gets `plan.arrivals()`
  /// rows, by source rank and then in the source's order. Nothing is merged.
  template <detail::RowView Values, detail::ReceiverOf<Values> Received>
  void push(const Plan& plan, const Values& values, const Received& received) {
    push_rows(plan, detail::rows_of<const std::byte>(values), detail::rows_of<std::byte>(received));
  }

  /// The global ids of the rows that a push brings. Valid while the plan lives. Local.
  [[nodiscard]] Vector<const std::int64_t> pushed_ids(const Plan& plan);
  void pushed_ids(const Plan&& plan) = delete;

  // The same in DGL's form: each plans, and allocates its result: a View like `shard`, or a Pushed
  // of Views like `ids` and `values`.

  template <detail::RowView Shard>
  [[nodiscard]] auto pull(const Ids& ids, const Shard& shard) {
    auto rows = detail::allocate_like("weft::exchange::pulled", shard, ids.size());
    pull(plan(ids, {.for_pushes = false}), shard, rows);
    return rows;
  }

  template <detail::IdView IdView, detail::RowView Values>
  [[nodiscard]] auto push(const IdView& ids, const Values& values) {
    const Plan routes = plan(ids, {.for_pulls = false});
    auto received = detail::allocate_like("weft::exchange::pushed", values, routes.arrivals());
    auto arrived = detail::allocate_like("weft::exchange::pushed_ids", ids, routes.arrivals());
    push(routes, values, received);
    copy_ids(routes, arrived.data(), sizeof(*arrived.data()));
    return Pushed<decltype(arrived), decltype(received)>{arrived, received};
  }

 private:
  void pull_rows(const Plan& plan, const detail::Rows<const std::byte>& shard,
                 const detail::Rows<std::byte>& rows);
  void push_rows(const Plan& plan, const detail::Rows<const std::byte>& values,
                 const detail::Rows<std::byte>& received);
  void copy_ids(const Plan& plan, void* target, std::size_t width);

  std::unique_ptr<detail::Router> router_;
};

}  // namespace weft
