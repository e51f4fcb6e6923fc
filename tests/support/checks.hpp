#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <string_view>

#include "weft/core/error.hpp"
#include "weft/core/random.hpp"

namespace weft::test {

using Kind = Error::Kind;
using Phrases = std::initializer_list<std::string_view>;

::testing::AssertionResult mentions(std::string_view text, Phrases phrases);

/// Whether `work` throws an Error of this kind whose message has all the phrases.
::testing::AssertionResult fails_with(Kind kind, Phrases phrases,
                                      const std::function<void()>& work);

/// Successive draws for property tests. Ranks that start from one seed draw alike.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : random_(seed) {}

  /// From 0 to `count` - 1.
  template <class Integer>
  Integer below(Integer count) {
    return static_cast<Integer>(random_.bits(position_++) % static_cast<std::uint64_t>(count));
  }

  /// In [-1, 1).
  float signed_unit() { return 2 * random_.uniform(position_++) - 1; }

 private:
  Random random_;
  std::uint64_t position_ = 0;
};

}  // namespace weft::test
