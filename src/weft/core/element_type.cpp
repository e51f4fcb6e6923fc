#include "weft/core/element_type.hpp"

#include <array>
#include <bit>

namespace weft {
namespace {

static_assert(std::endian::native == std::endian::little,
              "every stored format is little-endian and is written straight from memory");

struct TypeFacts {
  std::string_view name;
  std::int64_t bytes;
};

// In the order of the enumeration.
constexpr std::array<TypeFacts, 19> type_facts{{{"U8", 1},
                                                {"I8", 1},
                                                {"U16", 2},
                                                {"I16", 2},
                                                {"U32", 4},
                                                {"I32", 4},
                                                {"U64", 8},
                                                {"I64", 8},
                                                {"F32", 4},
                                                {"F64", 8},
                                                {"F16", 2},
                                                {"BF16", 2},
                                                {"BOOL", 1},
                                                {"C64", 8},
                                                {"C128", 16},
                                                {"F8_E4M3", 1},
                                                {"F8_E5M2", 1},
                                                {"F8_E4M3FNUZ", 1},
                                                {"F8_E5M2FNUZ", 1}}};

}  // namespace

std::int64_t size_of(ElementType type) {
  return type_facts.at(static_cast<std::size_t>(type)).bytes;
}

std::string_view name_of(ElementType type) {
  return type_facts.at(static_cast<std::size_t>(type)).name;
}

std::optional<ElementType> element_type_named(std::string_view name) {
  for (std::size_t index = 0; index < type_facts.size(); ++index) {
    if (type_facts[index].name == name) return static_cast<ElementType>(index);
  }
  return std::nullopt;
}

}  // namespace weft
