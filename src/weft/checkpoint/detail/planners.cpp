#include "weft/checkpoint/detail/planners.hpp"

#include <algorithm>

#include "weft/checkpoint/detail/granularity.hpp"
#include "weft/core/detail/arithmetic.hpp"
#include "weft/core/detail/encoding/checksum.hpp"

namespace weft::detail {
namespace {

constexpr std::int64_t hashes = std::int64_t{1} << 32U;

}  // namespace

std::vector<std::string> union_of(const Communicator& ranks, const std::set<std::string>& own) {
  if (!ranks.any(!own.empty())) return {};
  const auto joined = [](const std::set<std::string>& texts) {
    Encoder out;
    for (const std::string& text : texts) out.text(text);
    return out.bytes();
  };
  std::set<std::string> all;
  const auto add = [&](const std::string& bytes) {
    for (Decoder in(bytes); in.has_more();) all.emplace(in.text());
  };
  std::ranges::for_each(ranks.gather(joined(own)), add);
  add(ranks.broadcast(joined(all)));
  return {all.begin(), all.end()};
}

int share_of(std::string_view key, int count) {
  return static_cast<int>(static_cast<std::int64_t>(hash_of(key) >> 32U) * count / hashes);
}

Planners::Planners(int ranks, int wanted)
    : ranks_(ranks),
      count_(std::clamp(wanted, static_cast<int>(divide_up(ranks, granularity().ranks_per_planner)),
                        ranks)) {}

int Planners::planner_on(int rank) const {
  const auto planner = static_cast<int>(divide_up(std::int64_t{rank} * count_, ranks_));
  return planner < count_ && rank_of(planner) == rank ? planner : -1;
}

std::pair<int, int> Planners::shares_of(int planner, int shares) const {
  const std::int64_t first = divide_up(planner * hashes, count_);
  const std::int64_t last = divide_up((planner + 1) * hashes, count_) - 1;
  return {static_cast<int>(first * shares / hashes), static_cast<int>(last * shares / hashes)};
}

void put_extents(Encoder& out, const Extents& extents) {
  out.number(static_cast<std::int64_t>(extents.size()));
  for (const std::int64_t extent : extents) out.number(extent);
}

Extents take_extents(Decoder& in) {
  Extents extents;
  for (std::int64_t left = in.number(max_axes); left > 0; --left) extents.push_back(in.number());
  return extents;
}

void put_region(Encoder& out, const Region& region) {
  put_extents(out, region.offset);
  put_extents(out, region.shape);
}

Region take_region(Decoder& in) {
  return {take_extents(in), take_extents(in)};
}

}  // namespace weft::detail
