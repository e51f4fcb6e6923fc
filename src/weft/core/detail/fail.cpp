#include "weft/core/detail/fail.hpp"

namespace weft::detail {

void throw_formatted(Error::Kind kind, fmt::string_view format, fmt::format_args args) {
  throw Error(kind, fmt::vformat(format, args));
}

}  // namespace weft::detail
