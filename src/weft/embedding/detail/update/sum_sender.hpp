#pragma once

#include "weft/embedding/detail/storage/shard.hpp"
#include "weft/embedding/detail/update/units.hpp"

namespace weft::detail {

/// Takes the sums of a step's gradients to their owners, adds them up at each hop, and updates the
/// rows there.
class SumSender {
 public:
  explicit SumSender(const Router& router) : all_to_all_(router.groups, router.space) {}

  /// Local.
  void make_room(const Routes& routes, std::int64_t sum_bytes);

  /// Where the sum of each request belongs. All ranks give the most bytes that any will write, and
  /// must have agreed on something since their last step. Collective.
  std::byte* request_sums(std::int64_t most_bytes);

  /// The sums are those of `gradients`, or with none they have been written already. Then
  /// `meanwhile` runs during the last hop, and if it throws no row changes. Collective.
  void send_and_update(const Shard& shard, const Routes& routes, const UpdateRoutes& updates,
                       int exponent, const GradientRuns* gradients,
                       const Meanwhile& meanwhile = {});

 private:
  struct Hop {
    Buffer<std::byte> sent{"weft::table::request_sums"};
    Buffer<std::byte> arrived{"weft::table::arrival_sums"};
    Buffer<RowAddress> addresses{"weft::plan::addresses"};  ///< Of each arrival's sum.
  };

  RowAllToAll all_to_all_;
  std::byte* shared_ = nullptr;
  std::array<Hop, 2> hops_;
};

}  // namespace weft::detail
