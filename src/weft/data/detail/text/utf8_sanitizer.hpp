#pragma once

#include <string>
#include <string_view>

#include "weft/data/detail/text/fault_count.hpp"

namespace weft::detail {

/// Makes whole characters of a text that comes in parts. Each byte that is not UTF-8 is counted,
/// and becomes U+FFFD unless `keeps_bytes`.
class Utf8Sanitizer {
 public:
  explicit Utf8Sanitizer(bool keeps_bytes = false) : keeps_bytes_(keeps_bytes) {}

  /// Both results are valid until the next call.
  std::string_view sanitize(std::string_view part) { return sanitize(part, false); }
  std::string_view finish() { return sanitize({}, true); }

  [[nodiscard]] const FaultCount& invalid_bytes() const { return invalid_bytes_; }
  [[nodiscard]] const FaultCount& nuls() const { return nuls_; }
  [[nodiscard]] std::int64_t line_ends() const { return line_ends_; }

 private:
  std::string_view sanitize(std::string_view part, bool is_last);

  bool keeps_bytes_;
  std::string carried_;  // what may be the start of a character
  std::string joined_;
  std::string sanitized_;
  std::int64_t line_ends_ = 0;
  FaultCount invalid_bytes_;
  FaultCount nuls_;
};

}  // namespace weft::detail
