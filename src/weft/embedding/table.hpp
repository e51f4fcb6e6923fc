#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "weft/comm/communicator.hpp"
#include "weft/core/views.hpp"
#include "weft/embedding/pulled_rows.hpp"
#include "weft/state/state.hpp"

namespace weft {

namespace detail {
struct Routes;
}  // namespace detail

struct TableOptions {
  std::int64_t rows = 0;
  int dim = 0;

  /// The ranks that hold copies of this rank's shard: another axis of the same mesh. Lookups stay
  /// within a copy, and updates are summed over all copies.
  std::optional<Communicator> replicas = std::nullopt;

  /// Weights start uniform in [-initial_range, initial_range), as a function of `seed` and their
  /// position. The default is 1 / dim.
  std::optional<float> initial_range = std::nullopt;
  std::uint64_t seed = 0;

  /// What the table's kernels and transfers are ordered on.
  Space space = {};
};

/// With g the sum of a row's gradients in a step, and one number s for each row:
///   s += mean(g * g);   w -= rate * g / (sqrt(s) + epsilon)
struct RowwiseAdagrad {
  float rate = 0.01F;
  float epsilon = 1e-8F;
};

/// The routes between one list of ids and the ranks that own them. It serves any number of lookups
/// and updates on the table that made it. Once it is gone, that table's next plan takes over its
/// buffers, so a loop that makes one each step allocates nothing.
class Plan {
 public:
  /// The number of ids that this rank gave.
  [[nodiscard]] std::int64_t size() const;

 private:
  friend class Table;
  explicit Plan(std::shared_ptr<detail::Routes> routes) : routes_(std::move(routes)) {}

  std::shared_ptr<detail::Routes> routes_;
};

/// A trainable table of float rows, dealt out over P ranks: row i lives on rank i mod P.
///
/// Its values do not depend on the number of ranks, replicas or threads, nor on which rank gives
/// which gradient. Every call that takes or makes a Plan is collective over the shards and their
/// replicas; a rank without ids takes part with an empty list.
class Table {
 public:
  /// Collective. All ranks give the same options.
  Table(const Communicator& shards, const TableOptions& options, const RowwiseAdagrad& optimizer);
  Table(Table&& other) noexcept;
  Table& operator=(Table&& other) noexcept;
  ~Table();

  [[nodiscard]] std::int64_t rows() const;
  [[nodiscard]] int dim() const;

  /// For the updates from now on. Local; give all ranks the same rate.
  void set_rate(float rate);

  /// Ids may repeat, and each travels once. One outside [0, rows) is an Error on all ranks.
  [[nodiscard]] Plan plan(const Vector<const std::int64_t>& ids);

  /// Fetches the plan's rows. Valid while the plan lives, and until the table next changes.
  [[nodiscard]] PulledRows pull(const Plan& plan);

  /// `pull`, copied out as a row for each id. Valid while the plan lives, until its next lookup.
  [[nodiscard]] Matrix<const float> lookup(const Plan& plan);

  /// Sums the gradients, a row for each of the plan's ids, over all ranks, and takes one optimizer
  /// step on the rows that they name. A gradient that is NaN, or 2^32 or more in size, is a
  /// `numeric` Error on all ranks, and the table stays as it was.
  ///
  /// The sums are exact in fixed point. If the step's largest gradient is G and a row has n of
  /// them, each is first rounded by at most n * G * 2^-29.
  void update(const Plan& plan, const Matrix<const float>& gradients);

  /// Adds the global tensors `name.weight` (rows x dim) and `name.squares` (s above).
  void describe(State& state, const std::string& name);

 private:
  struct Impl;
  [[nodiscard]] detail::Routes& routes_of(const Plan& plan) const;

  std::unique_ptr<Impl> impl_;
};

}  // namespace weft
