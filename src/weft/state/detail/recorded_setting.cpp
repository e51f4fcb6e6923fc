#include "weft/state/detail/recorded_setting.hpp"

#include <algorithm>

#include "weft/core/detail/log.hpp"

namespace weft::detail {

std::string RecordedSetting::key_under(const std::string& owner) const {
  std::string name = name_;
  std::ranges::replace(name, ' ', '_');
  return owner + std::string(marker) + name;
}

std::optional<std::string> RecordedSetting::compare(const std::string& key,
                                                    const std::string& saved) {
  loaded_.reset();
  if (saved == value_) return std::nullopt;
  owner_ = key.substr(0, key.rfind(marker));
  if (setter_ != nullptr) {
    loaded_ = saved;
    return std::nullopt;
  }
  return fmt::format(
      "'{}' was saved with the {} ({}), and goes on with ({}); for the same result as an unbroken "
      "run, go back to the saved values",
      owner_, name_, saved, value_);
}

void RecordedSetting::use(bool speaks) {
  if (loaded_ && speaks) {
    warn(
        "'{}' was saved with the {} {}, and goes on with {}; to keep the saved one, call {} after "
        "loading",
        owner_, name_, *loaded_, value_, setter_);
  }
  loaded_.reset();
}

}  // namespace weft::detail
