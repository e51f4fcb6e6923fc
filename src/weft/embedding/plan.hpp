#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "weft/core/views.hpp"

namespace weft {

namespace detail {
struct PlanState;
class Router;
}  // namespace detail

/// The routes between one list of ids and the ranks that own them. It serves any number of calls on
/// the Exchange or the Table that made it. Once it is gone, their next plan takes over its buffers,
/// so a loop that makes one each step allocates nothing.
///
/// Making one agrees on the counts and starts the ids on their way; its first use waits for them.
/// So make the next batch's plan before computing this one. Its own calls are local, and so is
/// destroying it.
class Plan {
 public:
  /// The number of ids that this rank gave.
  [[nodiscard]] std::int64_t size() const;

  /// The number of pairs that a push brings this rank; 0 if the plan does not serve pushes.
  [[nodiscard]] std::int64_t arrivals() const;

 private:
  friend detail::Router;
  explicit Plan(std::shared_ptr<detail::PlanState> state) : state_(std::move(state)) {}

  std::shared_ptr<detail::PlanState> state_;
};

struct PlanOptions {
  /// Where to plan. That waits for this execution space, so on a GPU give it another than the one
  /// that computes. The ids must be ready on it.
  std::optional<Space> space = std::nullopt;
};

struct ExchangePlanOptions {
  /// All ranks give the same. Leaving one out saves its share of the planning.
  bool for_pulls = true;
  bool for_pushes = true;

  std::optional<Space> space = std::nullopt;  ///< As in PlanOptions.
};

}  // namespace weft
