#pragma once

#include <cstdint>

namespace weft::detail {

/// How often something was wrong with a text, and where first.
struct FaultCount {
  std::int64_t count = 0;
  std::int64_t first_line = 0;

  void note(std::int64_t line, std::int64_t more = 1) {
    if (more > 0 && (count == 0 || line < first_line)) first_line = line;
    count += more;
  }
};

}  // namespace weft::detail
