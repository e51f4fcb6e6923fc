#include "weft/core/detail/memory/convert.hpp"

#include <cmath>
#include <cstring>
#include <numeric>
#include <optional>

#include "support/checks.hpp"
#include "weft/core/detail/encoding/codec.hpp"
#include "weft/core/detail/memory/streaming_copy.hpp"

namespace weft::test {
namespace {

template <class To, class From>
std::optional<To> cast(From value, ElementType from = element_type_of<From>(),
                       ElementType to = element_type_of<To>()) {
  To result{};
  const bool fits = detail::convert(from, reinterpret_cast<const std::byte*>(&value), to,
                                    reinterpret_cast<std::byte*>(&result), 1);
  return fits ? std::optional(result) : std::nullopt;
}

TEST(Convert, IntegersMustFit) {
  EXPECT_EQ(cast<std::int8_t>(std::int64_t{-128}), -128);
  EXPECT_EQ(cast<std::int8_t>(std::int64_t{-129}), std::nullopt);
  EXPECT_EQ(cast<std::int8_t>(std::uint8_t{128}), std::nullopt);
  EXPECT_EQ(cast<std::uint64_t>(std::int16_t{-1}), std::nullopt);
  EXPECT_EQ(cast<std::int64_t>(std::int16_t{-300}), -300);
  EXPECT_EQ(cast<std::int64_t>(UINT64_MAX), std::nullopt);
  EXPECT_EQ(cast<std::uint16_t>(65535), 65535);
  EXPECT_FALSE(detail::can_convert(ElementType::f32, ElementType::i32));
}

TEST(Convert, EightBitFloatsRoundToNearestEvenAndKnowTheirLargest) {
  const std::vector<std::tuple<ElementType, int, float, float>> kinds{
      {ElementType::f8_e4m3, 0x7E, 448, 0x1p-9F},
      {ElementType::f8_e5m2, 0x7B, 57344, 0x1p-16F},
      {ElementType::f8_e4m3_fnuz, 0x7F, 240, 0x1p-10F},
      {ElementType::f8_e5m2_fnuz, 0x7F, 57344, 0x1p-17F}};
  for (const auto& kind : kinds) {
    const auto& [type, last, largest, smallest] = kind;
    const auto widened = [&](int code) {
      return cast<float>(static_cast<std::uint8_t>(code), std::get<0>(kind)).value();
    };
    const auto narrowed = [&](float value) {
      return cast<std::uint8_t>(value, ElementType::f32, std::get<0>(kind)).value();
    };
    EXPECT_EQ(widened(last), largest);
    EXPECT_EQ(widened(1), smallest);
    const float beyond = widened(narrowed(2 * largest));
    EXPECT_TRUE(type == ElementType::f8_e4m3 ? beyond == largest : !std::isfinite(beyond));
    EXPECT_TRUE(std::isnan(widened(narrowed(NAN))));
    EXPECT_EQ(widened(narrowed(-smallest / 4)), 0);
    for (int code = 0; code < last; ++code) {
      const float middle = (widened(code) + widened(code + 1)) / 2;
      EXPECT_EQ(narrowed(widened(code)), code);
      EXPECT_EQ(narrowed(middle), code + code % 2);
      EXPECT_EQ(narrowed(-std::nextafter(middle, INFINITY)), code + 1 + 0x80);
    }
  }
}

TEST(StreamingCopy, CopiesJustItsBytesAtAnyAlignment) {
  std::vector<std::uint8_t> source(50'000);
  for (std::size_t at = 0; at < source.size(); ++at)
    source[at] = static_cast<std::uint8_t>(at % 251);
  Dice dice(3);
  for (int round = 0; round < 100; ++round) {
    const std::size_t from = dice.below(20U) * 4 + (round % 8 == 0 ? 1 : 0);
    const std::size_t to = dice.below(std::size_t{20}) * 4;
    const std::size_t bytes = dice.below(round % 2 == 0 ? 1000U : 49'000U);
    std::vector<std::uint8_t> target(source.size());
    std::vector<std::uint8_t> expected = target;
    std::memcpy(&expected[to], &source[from], bytes);
    detail::streaming_copy(reinterpret_cast<std::byte*>(&target[to]),
                           reinterpret_cast<std::byte*>(&source[from]), bytes);
    detail::finish_streaming();
    ASSERT_EQ(target, expected);
  }
}

TEST(Codec, ReadsWhatItWroteAndRefusesTheRest) {
  detail::Encoder out;
  out.number(0).number(128).number(INT64_MAX).text("ab");
  detail::Decoder in(out.bytes());
  EXPECT_EQ((std::vector{in.number(), in.number(), in.number()}),
            (std::vector<std::int64_t>{0, 128, INT64_MAX}));
  EXPECT_EQ(in.text(), "ab");
  for (const std::string& bytes : {std::string(),
                                   std::string("\x03"
                                               "ab"),
                                   std::string(12, '\xFF')}) {
    EXPECT_TRUE(fails_with(Kind::damaged, {"cut short"}, [&] { detail::Decoder(bytes).text(); }));
  }
}

}  // namespace
}  // namespace weft::test
