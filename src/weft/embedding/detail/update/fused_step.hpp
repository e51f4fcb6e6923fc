#pragma once

#include <optional>
#include <span>

#include "weft/embedding/detail/update/sum_sender.hpp"
#include "weft/embedding/step_rows.hpp"
#include "weft/numeric/detail/sparse/sum_copies.hpp"

namespace weft::detail {

/// A step whose gradients are summed by the kernel that computes them. Their bound is known
/// beforehand, so a row's unit depends on its count alone, and comes back from its owner with it.
///
/// A table on one rank needs no routes. Its kernels then read the number of distinct ids on the
/// device, and the host waits only once, at the end.
class FusedStep {
 public:
  [[nodiscard]] bool is_open() const { return is_open_; }

  // Both are collective. `check` may throw on any rank. The lists must outlive the step, but their
  // ids need not.
  StepRows begin(Shard& shard, SumSender& sender, std::span<const IdList> lists, float bound,
                 const std::function<void()>& check);
  void end(Shard& shard, SumSender& sender, std::span<const IdList> lists,
           std::span<std::int64_t> tallies);

 private:
  void begin_alone(const Shard& shard, std::span<const IdList> lists, StepRows& rows);
  void begin_routed(Shard& shard, SumSender& sender, std::span<const IdList> lists, StepRows& rows,
                    const std::function<void()>& check);

  bool is_open_ = false;
  int exponent_ = 0;
  RunningSums sums_;
  SumCopies copies_;
  Buffer<StepStatus> status_{"weft::table::step_status"};
  Buffer<SumHeader> headers_{"weft::table::sum_headers"};

  std::optional<Plan> plan_;
  UpdateRoutes updates_;

  // On one rank.
  KeyGroups keys_;
  Ascending each_alone_;
  Buffer<RowAddress> addresses_{"weft::plan::addresses"};
  Buffer<std::byte> lone_sums_{"weft::table::request_sums"};
};

}  // namespace weft::detail
