#include "weft/core/detail/fail.hpp"

#include "weft/core/messages.hpp"

namespace weft::detail {

void throw_formatted(Error::Kind kind, fmt::string_view format, fmt::format_args args) {
  throw Error(kind, printable(fmt::vformat(format, args)));
}

}  // namespace weft::detail
