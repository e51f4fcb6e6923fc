#include "weft/reshard/detail/recorded_settings.hpp"

#include "weft/comm/detail/patterns/set_union.hpp"
#include "weft/core/detail/log.hpp"

namespace weft::detail {

void add_recorded_settings(const Communicator& ranks, const FlatState& flat,
                           std::map<std::string, std::string>& settings) {
  std::set<std::string> own;
  for (const auto& [key, setting] : flat.recorded)
    own.insert(Encoder().text(key).text(setting->in_force()).bytes());
  for (const std::string& entry : union_of(ranks, own)) {
    Decoder in(entry);
    const std::string_view key = in.text();
    settings.emplace(key, in.text());
  }
}

void compare_recorded_settings(const Communicator& ranks, const FlatState& flat,
                               const std::map<std::string, std::string>& saved) {
  std::set<std::string> warnings;
  for (const auto& [key, setting] : flat.recorded) {
    const auto stored = saved.find(key);
    if (stored == saved.end()) continue;
    if (const auto warning = setting->compare(key, stored->second)) warnings.insert(*warning);
  }
  for (const std::string& warning : union_of(ranks, warnings)) {
    if (ranks.rank() == 0) warn("{}", warning);
  }
}

}  // namespace weft::detail
