// Parity is RAID 5's, over *sets* of up to eight failure groups. In a set of N, each group's files
// are laid end to end and cut into N - 1 segments, one for each other group. A group keeps the XOR
// of the segments that are for it, shared out among its ranks.

#include "weft/checkpoint/detail/tiers/holdings.hpp"

#include <algorithm>
#include <span>

#include "weft/core/detail/arithmetic.hpp"
#include "weft/core/detail/encoding/checksum.hpp"
#include "weft/core/detail/encoding/codec.hpp"
#include "weft/core/detail/encoding/little_endian.hpp"
#include "weft/core/detail/fail.hpp"

namespace weft::detail {
namespace {

constexpr std::int64_t most_groups_in_a_set = 8;
constexpr std::string_view parity_magic = "WEFTXOR1";

using HeldFile = const std::pair<const std::string, Holdings::Entry>;

/// Of one file, by their offsets in it.
using Cover = std::multimap<std::int64_t, Stripe>;

std::string header_for(std::span<const Stripe> stripes) {
  Encoder out;
  out.bytes() = parity_magic;
  for (const Stripe& stripe : stripes) {
    out.number(stripe.bytes).number(std::ssize(stripe.sources));
    for (const StripeSource& source : stripe.sources) out.text(source.file).number(source.offset);
  }
  const std::string body = checksum(out.bytes()) + out.bytes();
  std::string header;
  append_number<std::uint64_t>(header, parity_length_bytes + body.size());
  return header + body;
}

/// The files of one failure group, end to end.
class JoinedFiles {
 public:
  void add(HeldFile& file) {
    bytes_ += file.second.bytes;
    by_end_[bytes_] = &file;
  }

  [[nodiscard]] std::int64_t bytes() const { return bytes_; }

  /// Adds what lies at `position`, if anything does, and ends the stripe within that file.
  void add_source(std::int64_t position, Stripe& stripe) const {
    const auto found = by_end_.upper_bound(position);
    if (found == by_end_.end()) return;
    const auto& [name, entry] = *found->second;
    stripe.bytes = std::min(stripe.bytes, found->first - position);
    stripe.sources.push_back({entry.ranks.front(), name, entry.bytes - (found->first - position)});
  }

 private:
  std::int64_t bytes_ = 0;
  std::map<std::int64_t, HeldFile*> by_end_;
};

std::vector<Stripe> parity_stripes(std::span<const JoinedFiles> set, std::int64_t keeper,
                                   std::int64_t segment, std::int64_t position, std::int64_t end) {
  std::vector<Stripe> stripes;
  while (position < end) {
    Stripe stripe{end - position, {}};
    for (std::int64_t member = 0; const JoinedFiles& files : set) {
      if (member != keeper)
        files.add_source((keeper < member ? keeper : keeper - 1) * segment + position, stripe);
      ++member;
    }
    if (stripe.sources.empty()) break;
    position += stripe.bytes;
    stripes.push_back(std::move(stripe));
  }
  return stripes;
}

void plan_parity(std::span<const JoinedFiles> set, std::span<const std::vector<int>> groups,
                 const std::string& tag, std::vector<StripedFile>& planned) {
  const std::int64_t most = std::ranges::max_element(set, {}, &JoinedFiles::bytes)->bytes();
  const std::int64_t segment = divide_up(most, std::ssize(set) - 1);
  for (std::int64_t keeper = 0; const std::vector<int>& ranks : groups) {
    for (std::int64_t part = 0; const int rank : ranks) {
      const std::int64_t first = slice_start(segment, part++, std::ssize(ranks));
      const std::vector<Stripe> stripes = parity_stripes(
          set, keeper, segment, first, slice_start(segment, part, std::ssize(ranks)));
      if (stripes.empty()) continue;
      planned.push_back({rank, fmt::format("{}{}-{}.bin", parity_prefix, tag, rank), stripes,
                         header_for(stripes)});
    }
    ++keeper;
  }
}

/// For each file, the stripes that would give parts of it back: parity, XOR its other sources. With
/// `placement`, only those that would outlive the file's own failure group.
std::map<std::string, Cover> covers_in(const Holdings& holdings, const Placement* placement) {
  std::map<std::string, Cover> covers;
  const auto holder_of = [&](const StripeSource& source) {
    const auto file = holdings.files.find(source.file);
    return file == holdings.files.end() || file->second.ranks.empty() ? -1 : file->second.ranks[0];
  };
  for (const StripedFile& parity : holdings.parity) {
    for (std::int64_t offset = std::ssize(parity.header); const Stripe& stripe : parity.stripes) {
      for (const StripeSource& lost : stripe.sources) {
        Stripe back{stripe.bytes, {{parity.rank, parity.name, offset}}};
        for (const StripeSource& other : stripe.sources) {
          if (&other != &lost) back.sources.push_back({holder_of(other), other.file, other.offset});
        }
        const auto is_out_of_reach = [&](const StripeSource& source) {
          return source.rank < 0 ||
                 (placement != nullptr && holder_of(lost) >= 0 &&
                  placement->group(source.rank) == placement->group(holder_of(lost)));
        };
        if (std::ranges::none_of(back.sources, is_out_of_reach))
          covers[lost.file].emplace(lost.offset, std::move(back));
      }
      offset += stripe.bytes;
    }
  }
  return covers;
}

/// Stripes that make up all of a file; none if the cover has a gap.
std::vector<Stripe> whole_from(const Cover& cover, std::int64_t bytes) {
  std::vector<Stripe> stripes;
  std::int64_t done = 0;
  for (const auto& [offset, stripe] : cover) {
    const std::int64_t end = std::min(offset + stripe.bytes, bytes);
    if (offset > done || end <= done) continue;
    Stripe& rest = stripes.emplace_back(Stripe{end - done, stripe.sources});
    for (StripeSource& source : rest.sources) source.offset += done - offset;
    done = end;
  }
  return done == bytes ? stripes : std::vector<Stripe>();
}

/// Keeps even the bytes that the ranks of each group are given.
class GroupLoads {
 public:
  explicit GroupLoads(std::span<const std::vector<int>> groups) {
    for (const std::vector<int>& ranks : groups) {
      for (auto& group = given_.emplace_back(); const int rank : ranks) group.emplace(0, rank);
    }
  }

  /// Returns the rank that gets them.
  int give(std::size_t group, std::int64_t bytes) {
    const auto [given, rank] = given_[group].extract(given_[group].begin()).value();
    given_[group].emplace(given + bytes, rank);
    return rank;
  }

 private:
  std::vector<std::set<std::pair<std::int64_t, int>>> given_;
};

}  // namespace

std::vector<Stripe> stripes_in(std::string_view header) {
  constexpr std::size_t digits = 16;
  const std::string_view body =
      header.substr(std::min(header.size(), parity_length_bytes + digits));
  if (!body.starts_with(parity_magic) ||
      header.substr(parity_length_bytes, digits) != checksum(body))
    damaged("its header fails its checksum");
  std::vector<Stripe> stripes;
  for (Decoder in(body.substr(parity_magic.size())); in.has_more();) {
    constexpr std::int64_t most_bytes = std::int64_t{1} << 48U;
    Stripe& stripe = stripes.emplace_back(Stripe{in.number(most_bytes), {}});
    for (std::int64_t left = in.number(most_groups_in_a_set); left > 0; --left)
      stripe.sources.push_back({-1, std::string(in.text()), in.number(most_bytes)});
  }
  return stripes;
}

std::vector<StripedFile> Holdings::protect(const Placement& placement,
                                           const std::string& parity_tag) {
  const std::vector<std::vector<int>> groups = placement.groups();
  if (groups.size() == 1) return {};
  const bool uses_parity = !parity_tag.empty() && groups.size() > 2;
  std::map<std::string, Cover> covers = covers_in(*this, &placement);
  std::vector<JoinedFiles> exposed(groups.size());
  std::vector<StripedFile> planned;
  GroupLoads loads(groups);
  for (auto& file : files) {
    auto& [name, entry] = file;
    const std::size_t group = placement.group(entry.ranks.front());
    const auto is_elsewhere = [&](int rank) { return placement.group(rank) != group; };
    if (std::ranges::any_of(entry.ranks, is_elsewhere) ||
        !whole_from(covers[name], entry.bytes).empty())
      continue;
    if (uses_parity) {
      exposed[group].add(file);
      continue;
    }
    entry.ranks.push_back(loads.give((group + 1) % groups.size(), entry.bytes));
    planned.push_back(
        {entry.ranks.back(), name, {{entry.bytes, {{entry.ranks.front(), name, 0}}}}});
  }
  if (!uses_parity) return planned;
  const std::int64_t sets = divide_up(std::ssize(groups), most_groups_in_a_set);
  for (std::int64_t set = 0; set < sets; ++set) {
    const auto first = static_cast<std::size_t>(slice_start(std::ssize(groups), set, sets));
    const auto count =
        static_cast<std::size_t>(slice_start(std::ssize(groups), set + 1, sets)) - first;
    plan_parity(std::span(exposed).subspan(first, count), std::span(groups).subspan(first, count),
                parity_tag, planned);
  }
  parity.insert(parity.end(), planned.begin(), planned.end());
  return planned;
}

// They go to the group that holds least, which is a new node if there is one.
std::vector<StripedFile> Holdings::rebuild(const Placement& placement) {
  if (missing() == nullptr) return {};
  const std::vector<std::vector<int>> groups = placement.groups();
  std::vector<std::int64_t> held(groups.size());
  for (const auto& [name, entry] : files) {
    for (const int rank : entry.ranks) held[placement.group(rank)] += entry.bytes;
  }
  std::map<std::string, Cover> covers = covers_in(*this, nullptr);
  std::vector<StripedFile> planned;
  GroupLoads loads(groups);
  for (auto& [name, entry] : files) {
    if (!entry.ranks.empty()) continue;
    std::vector<Stripe> stripes = whole_from(covers[name], entry.bytes);
    if (stripes.empty()) continue;
    const auto group = static_cast<std::size_t>(std::ranges::min_element(held) - held.begin());
    held[group] += entry.bytes;
    entry.ranks.push_back(loads.give(group, entry.bytes));
    planned.push_back({entry.ranks.back(), name, std::move(stripes)});
  }
  return planned;
}

const std::string* Holdings::missing() const {
  const auto file =
      std::ranges::find_if(files, [](HeldFile& one) { return one.second.ranks.empty(); });
  return file == files.end() ? nullptr : &file->first;
}

}  // namespace weft::detail
