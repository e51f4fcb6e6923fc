#include "weft/checkpoint/detail/saving/save_planner.hpp"

#include <numeric>

#include "weft/checkpoint/detail/granularity.hpp"
#include "weft/checkpoint/detail/workloads.hpp"
#include "weft/core/detail/arithmetic.hpp"
#include "weft/core/detail/fail.hpp"

namespace weft::detail {
namespace {

struct ClaimedTensor {
  TensorFacts facts;
  std::vector<Claim> claims = {};
};

/// Boxes of main replicas that follow one another on the first axis, and that the same ranks hold.
/// They are shared out as one, so that a stack of layers does not take a file for each.
struct Holding {
  Region box;
  std::vector<std::span<const Claim>> members;  ///< The holders of each box.
  std::int64_t bytes;

  [[nodiscard]] bool is_followed_by(std::span<const Claim> holders) const {
    return can_stack(box, holders.front().box) &&
           std::ranges::equal(members.front(), holders, {}, &Claim::rank, &Claim::rank);
  }
};

std::map<std::string_view, ClaimedTensor> claimed_tensors_in(const Mail& mail) {
  std::map<std::string_view, ClaimedTensor> tensors;
  for_each_claim(mail, [&](std::string_view key, const TensorFacts& facts, const Claim& claim) {
    ClaimedTensor& tensor = tensors.try_emplace(key, ClaimedTensor{facts}).first->second;
    if (tensor.facts != facts) {
      bad_input("state: '{}' is {} on rank {}, but {} on rank {}; its pieces must agree", key,
                tensor.facts.text(), tensor.claims.front().rank, facts.text(), claim.rank);
    }
    tensor.claims.push_back(claim);
  });
  return tensors;
}

void add_holdings(std::string_view key, ClaimedTensor& tensor, std::vector<Holding>& holdings) {
  std::vector<Claim>& claims = tensor.claims;
  if (volume(tensor.facts.shape) == 0) {  // stored once, so that other readers find it
    claims.front().box = whole_of(tensor.facts.shape);
    return holdings.push_back({claims.front().box, {std::span(claims).first(1)}, 0});
  }
  std::erase_if(claims, [](const Claim& claim) { return volume(claim.box.shape) == 0; });
  std::vector<Region> main_boxes;
  for (const Claim& claim : claims) {
    if (claim.is_main) main_boxes.push_back(claim.box);
  }
  if (const auto fault = fault_in_cover(main_boxes, tensor.facts.shape)) {
    bad_input(
        "state: in '{}' {}; the main replicas, with `replica_id` 0, must cover it exactly once",
        key, *fault);
  }
  std::ranges::stable_sort(claims, stacking_order, &Claim::box);
  const std::size_t earlier = holdings.size();
  for (auto first = claims.begin(); first != claims.end();) {
    const auto last = std::find_if(first, claims.end(),
                                   [&](const Claim& claim) { return claim.box != first->box; });
    const auto main = std::find_if(first, last, [](const Claim& claim) { return claim.is_main; });
    std::span<const Claim> holders(std::exchange(first, last), last);
    if (main == last) continue;
    // A stream has no memory to take a part of, and replicas of an object need not be of one size.
    const bool is_fixed =
        tensor.facts.is_object || std::ranges::any_of(holders, &Claim::is_streamed);
    if (is_fixed) holders = {main, 1};
    const std::int64_t bytes = volume(main->box.shape) * size_of(tensor.facts.type);
    if (!is_fixed && holdings.size() > earlier && holdings.back().is_followed_by(holders)) {
      holdings.back().box.shape[0] += main->box.shape[0];
      holdings.back().members.push_back(holders);
      holdings.back().bytes += bytes;
    } else {
      holdings.push_back({main->box, {holders}, bytes});
    }
  }
}

/// Cuts a large box along its first long axis, and gives the parts to the least busy holders.
void share_out(const Holding& holding, Workloads& workloads, Mail& answers) {
  const Region& whole = holding.box;
  const auto axis = static_cast<std::size_t>(
      std::ranges::find_if(whole.shape, [](std::int64_t extent) { return extent > 1; }) -
      whole.shape.begin());
  const std::int64_t rows = axis < whole.shape.size() ? whole.shape[axis] : 1;
  const std::span<const Claim> holders = holding.members.front();
  const std::int64_t parts =
      std::clamp<std::int64_t>(holding.bytes / granularity().share_bytes, 1,
                               std::min<std::int64_t>(rows, std::ssize(holders)));
  std::vector<std::size_t> writers(holders.size());
  std::iota(writers.begin(), writers.end(), 0);
  workloads.choose(std::span(writers), parts,
                   [&](std::size_t holder) { return holders[holder].rank; });
  for (std::int64_t part = 0; part < parts; ++part) {
    const std::size_t writer = writers[static_cast<std::size_t>(part)];
    const std::int64_t first = slice_start(rows, part, parts);
    const std::int64_t count = slice_start(rows, part + 1, parts) - first;
    Region share = whole;
    if (parts > 1) {
      share.offset[axis] += first;
      share.shape[axis] = count;
    }
    workloads.add(holders[writer].rank, holding.bytes / rows * count);
    for (const std::span<const Claim> member : holding.members) {
      const Claim& claim = member[writer];
      if (const auto box = parts > 1 ? intersect(claim.box, share) : claim.box)
        put_region(answers[claim.rank].number(claim.item), *box);
    }
  }
}

}  // namespace

// In Megatron's order: those with the fewest holders first, and then the largest.
Mail assign_writers(const Mail& claims, int ranks, int own_rank) {
  auto tensors = claimed_tensors_in(claims);
  std::vector<Holding> holdings;
  for (auto& [key, tensor] : tensors) add_holdings(key, tensor, holdings);
  std::ranges::stable_sort(holdings, {}, [](const Holding& holding) {
    return std::pair(holding.members.front().size(), -holding.bytes);
  });
  Workloads workloads(ranks, own_rank);
  Mail answers;
  for (const Holding& holding : holdings) share_out(holding, workloads, answers);
  return answers;
}

std::string index_from(const Mail& placements) {
  Index index;
  for (const auto& [rank, letter] : placements) {
    for (Decoder in(letter.bytes()); in.has_more();) {
      const std::string_view key = in.text();
      const TensorFacts facts = take_facts(in);
      auto place = index.lower_bound(key);
      if (place == index.end() || place->first != key)
        place = index.emplace_hint(place, key, StoredTensor{facts});
      place->second.boxes.push_back(take_region(in));
      place->second.locations.push_back(take_location(in));
    }
  }
  return encode_index(index);
}

}  // namespace weft::detail
