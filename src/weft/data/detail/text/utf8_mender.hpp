#pragma once

#include <string>
#include <string_view>

#include "weft/data/detail/text/blemishes.hpp"

namespace weft::detail {

/// Makes whole characters of a text that comes in parts. Each byte that is not UTF-8 is counted,
/// and becomes U+FFFD unless `keeps_bytes`.
class Utf8Mender {
 public:
  explicit Utf8Mender(bool keeps_bytes = false) : keeps_bytes_(keeps_bytes) {}

  /// Both results are valid until the next call.
  std::string_view mend(std::string_view part) { return mend(part, false); }
  std::string_view finish() { return mend({}, true); }

  [[nodiscard]] const Blemishes& invalid_bytes() const { return invalid_bytes_; }
  [[nodiscard]] std::int64_t line_ends() const { return line_ends_; }

 private:
  std::string_view mend(std::string_view part, bool is_last);

  bool keeps_bytes_;
  std::string carried_;  // what may be the start of a character
  std::string joined_;
  std::string mended_;
  std::int64_t line_ends_ = 0;
  Blemishes invalid_bytes_;
};

}  // namespace weft::detail
