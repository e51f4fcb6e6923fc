#pragma once

#include <array>
#include <cmath>

#include "support/checks.hpp"

namespace weft::test {

/// Two factors and an addend for which a multiply-add that rounds twice often errs: the product is
/// just short of half the addend's last place. Some addends are subnormal.
inline std::array<float, 3> near_a_tie(Dice& dice) {
  const float addend = std::ldexp(dice.signed_unit() / 3, dice.below(160) - 140);
  const float place = std::nextafter(addend, HUGE_VALF) - addend;
  const float step = static_cast<float>(dice.below(100)) * 0x1p-23F;
  const float scale = dice.below(2) == 0 ? 0x1p-21F : -0x1p-21F;
  return {scale * (1 + step), place * 0x1p20F * (1 - step), addend};
}

}  // namespace weft::test
