#pragma once

#include <string>

#include "weft/core/detail/encoding/codec.hpp"
#include "weft/core/element_type.hpp"
#include "weft/state/detail/boxes.hpp"

namespace weft::detail {

/// What all pieces of a tensor agree on. A grid of objects is a tensor whose pieces are single
/// cells.
struct TensorFacts {
  ElementType type = ElementType::u8;
  bool is_object = false;
  Extents shape = {};

  bool operator==(const TensorFacts&) const = default;

  /// Such as "F32 [3, 4]".
  [[nodiscard]] std::string text() const;
};

// The encoding of facts and boxes. Stored formats rely on it.
void put_facts(Encoder& out, const TensorFacts& facts);
TensorFacts take_facts(Decoder& in);
void put_extents(Encoder& out, const Extents& extents);
Extents take_extents(Decoder& in);
void put_region(Encoder& out, const Region& region);
Region take_region(Decoder& in);

}  // namespace weft::detail
