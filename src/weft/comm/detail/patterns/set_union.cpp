#include "weft/comm/detail/patterns/set_union.hpp"

#include <algorithm>

#include "weft/core/detail/encoding/codec.hpp"

namespace weft::detail {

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

}  // namespace weft::detail
