#include "weft/checkpoint/detail/loading/cast_losses.hpp"

#include "weft/comm/detail/patterns/set_union.hpp"
#include "weft/core/detail/log.hpp"

namespace weft::detail {

void warn_of_cast_losses(const Communicator& ranks, const std::string& source,
                         const LossesByKey& own) {
  const auto warn_of = [&](std::int64_t CastLosses::*kind, const char* outcome) {
    std::int64_t count = 0;
    std::set<std::string> keys;
    for (const auto& [key, losses] : own) {
      count += losses.*kind;
      if (losses.*kind > 0) keys.insert(key);
    }
    count = ranks.all_reduce(count, Reduction::sum);
    if (count == 0) return;
    const auto all = union_of(ranks, keys);
    if (ranks.rank() != 0) return;
    warn(
        "'{}': in the cast, {} of the values of '{}'{} {}; to keep them, use a wider type for "
        "those",
        source, count, *all.begin(),
        all.size() > 1 ? fmt::format(" and {} more tensors", all.size() - 1) : "", outcome);
  };
  warn_of(&CastLosses::too_large, "overflowed, to infinity, NaN or the type's largest value");
  warn_of(&CastLosses::zeroed, "underflowed to 0");
}

}  // namespace weft::detail
