#include "weft/comm/detail/settings/selection.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/text/join.hpp"
#include "weft/core/detail/text/spelling.hpp"

namespace weft::detail {
namespace {

using Names = std::vector<std::string>;

enum Collective : std::size_t { broadcast, reduce, all_gather, reduce_scatter, all_reduce };
enum Algorithm : std::size_t { tree, ring, collnet_direct, collnet_chain, nvls, nvls_tree, pat };

Names collective_names() {
  return {"Broadcast", "Reduce", "AllGather", "ReduceScatter", "AllReduce"};
}

Names names_of(Selection::Of what) {
  if (what == Selection::Of::protocols) return {"LL", "LL128", "Simple"};
  return {"Tree", "Ring", "CollNetDirect", "CollNetChain", "NVLS", "NVLSTree", "PAT"};
}

std::size_t index_in(const Names& names, std::string_view word, const char* kind) {
  for (std::size_t index = 0; index < names.size(); ++index) {
    if (lower_case(names[index]) == lower_case(word)) return index;
  }
  bad_input("'{}' is not {}; {}", word, kind, suggestion(word, names));
}

/// Reads `[^]name,name`, and adds its clean form to `text`.
std::bitset<8> read_list(Selection::Of what, std::string_view list, std::string& text) {
  const bool inverts = list.starts_with('^');
  const char* const kind = what == Selection::Of::protocols ? "a protocol" : "an algorithm";
  std::vector<std::string_view> words;
  std::bitset<8> named;
  for (const std::string_view word : split_at(list.substr(inverts ? 1 : 0), ',')) {
    if (without_blanks(word).empty()) continue;
    named.set(index_in(names_of(what), words.emplace_back(without_blanks(word)), kind));
  }
  if (words.empty()) bad_input("a list is empty; name {} in it", kind);
  text += fmt::format("{}{}", inverts ? "^" : "", join_text(words, ","));
  return inverts ? ~named : named;
}

bool nccl_has(std::size_t collective, std::size_t algorithm, std::size_t protocol) {
  if (algorithm == ring) return true;
  if (algorithm == tree) return collective == all_reduce;
  if (protocol != Selection::simple || collective == broadcast || collective == reduce)
    return false;
  if (collective == all_reduce) return algorithm != pat;
  return algorithm == pat || algorithm == nvls || algorithm == collnet_direct;
}

}  // namespace

Selection::Selection(Of what, std::string_view text) {
  allowed_.fill(std::bitset<8>().set());
  std::bitset<5> is_listed;
  for (const std::string_view entry : split_at(text, ';')) {
    if (without_blanks(entry).empty()) continue;
    const std::size_t colon = entry.find(':');
    if (colon == std::string_view::npos) {
      if (!text_.empty()) bad_input("'{}' names no collective, so it must come first", entry);
      allowed_.fill(read_list(what, without_blanks(entry), text_));
      is_listed.set();
      continue;
    }
    const std::string_view name = without_blanks(entry.substr(0, colon));
    const std::size_t collective = index_in(collective_names(), name, "a collective");
    text_ += fmt::format("{}{}:", text_.empty() ? "" : ";", name);
    allowed_.at(collective) = read_list(what, without_blanks(entry.substr(colon + 1)), text_);
    is_listed.set(collective);
  }
  for (std::size_t collective = 0; collective < allowed_.size(); ++collective) {
    if (what == Of::protocols && is_listed[collective] && allows(collective, ll128))
      forces_ll128_ = true;
  }
}

bool Selection::allows_anywhere(std::size_t name) const {
  return std::ranges::any_of(allowed_, [&](const auto& names) { return names.test(name); });
}

std::vector<std::string> check_coverage(const Selection& protocols, const Selection& algorithms) {
  const Names collectives = collective_names();
  Names stranded;
  Names fragile;
  for (std::size_t collective = 0; collective < collectives.size(); ++collective) {
    std::bitset<8> usable;
    for (std::size_t algorithm = tree; algorithm <= pat; ++algorithm) {
      for (std::size_t protocol = Selection::ll; protocol <= Selection::simple; ++protocol) {
        if (algorithms.allows(collective, algorithm) && protocols.allows(collective, protocol) &&
            nccl_has(collective, algorithm, protocol)) {
          usable.set(algorithm);
        }
      }
    }
    if (!usable[ring] && !usable[tree])
      (usable.none() ? stranded : fragile).push_back(collectives[collective]);
  }
  if (!stranded.empty()) {
    bad_input(
        "algo '{}' with proto '{}' leaves no algorithm for {}, and NCCL has no fallback; allow "
        "ring with some protocol, and narrow single collectives, as in \"ring;allreduce:tree\"",
        algorithms.text(), protocols.text(), join_text(stranded, ", "));
  }
  return fragile;
}

}  // namespace weft::detail
