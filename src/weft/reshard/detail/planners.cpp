#include "weft/reshard/detail/planners.hpp"

#include <algorithm>

#include "weft/core/detail/arithmetic.hpp"
#include "weft/core/detail/encoding/checksum.hpp"

namespace weft::detail {
namespace {

constexpr std::int64_t hashes = std::int64_t{1} << 32U;

}  // namespace

int share_of(std::string_view key, int count) {
  return static_cast<int>(static_cast<std::int64_t>(hash_of(key) >> 32U) * count / hashes);
}

Planners::Planners(int ranks, int wanted) : ranks_(ranks), count_(std::clamp(wanted, 1, ranks)) {}

int Planners::planner_on(int rank) const {
  const auto planner = static_cast<int>(divide_up(std::int64_t{rank} * count_, ranks_));
  return planner < count_ && rank_of(planner) == rank ? planner : -1;
}

std::pair<int, int> Planners::shares_of(int planner, int shares) const {
  const std::int64_t first = divide_up(planner * hashes, count_);
  const std::int64_t last = divide_up((planner + 1) * hashes, count_) - 1;
  return {static_cast<int>(first * shares / hashes), static_cast<int>(last * shares / hashes)};
}

}  // namespace weft::detail
