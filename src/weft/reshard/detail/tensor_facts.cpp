#include "weft/reshard/detail/tensor_facts.hpp"

#include <optional>

#include "weft/core/detail/fail.hpp"

namespace weft::detail {
namespace {

constexpr std::string_view object_type = "OBJECT";

}  // namespace

std::string TensorFacts::text() const {
  return fmt::format("{} {}", is_object ? "a grid of objects" : name_of(type), to_string(shape));
}

void put_facts(Encoder& out, const TensorFacts& facts) {
  put_extents(out.text(facts.is_object ? object_type : name_of(facts.type)), facts.shape);
}

TensorFacts take_facts(Decoder& in) {
  const std::string_view name = in.text();
  const std::optional<ElementType> type =
      name == object_type ? ElementType::u8 : element_type_named(name);
  if (!type) damaged("'{:.40}' is not a type", name);
  return {*type, name == object_type, take_extents(in)};
}

void put_extents(Encoder& out, const Extents& extents) {
  out.number(static_cast<std::int64_t>(extents.size()));
  for (const std::int64_t extent : extents) out.number(extent);
}

Extents take_extents(Decoder& in) {
  Extents extents;
  for (std::int64_t left = in.number(max_axes); left > 0; --left) extents.push_back(in.number());
  return extents;
}

void put_region(Encoder& out, const Region& region) {
  put_extents(out, region.offset);
  put_extents(out, region.shape);
}

Region take_region(Decoder& in) {
  return {take_extents(in), take_extents(in)};
}

}  // namespace weft::detail
