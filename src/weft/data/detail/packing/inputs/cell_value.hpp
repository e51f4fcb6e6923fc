#pragma once

#include <cstdint>
#include <string_view>
#include <variant>

namespace weft::detail {

/// A value of a table as its file has it. The first case is one that is missing.
using CellValue =
    std::variant<std::monostate, std::string_view, std::int64_t, std::uint64_t, double>;

}  // namespace weft::detail
