#include "weft/core/detail/memory/convert.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <span>
#include <utility>

namespace weft::detail {
namespace {

/// An 8-bit float. `Infinity` is its code for that, or 0; `Nan` is its first code for that.
template <unsigned FractionBits, int Bias, unsigned Infinity, unsigned Nan>
struct Float8 {
  static constexpr unsigned sign = 0x80;
  static constexpr unsigned one = 1U << FractionBits;
  static constexpr int smallest_step = 1 - Bias - static_cast<int>(FractionBits);
  static constexpr bool has_negative_zero = Nan != sign;

  std::uint8_t bits;

  Float8() = default;

  // As in PyTorch 2.13, what is too large becomes the largest `e4m3`, or else infinity or NaN.
  explicit Float8(float value) {
    const float size = std::abs(value);
    unsigned code = Infinity != 0 ? Infinity : Nan - (has_negative_zero ? 1 : 0);
    if (std::isnan(size)) {
      code = has_negative_zero ? sign - 1 : Nan;
    } else if (size < 0x1p20F) {
      const int step = std::max(std::ilogb(size), 1 - Bias) - static_cast<int>(FractionBits);
      code = std::min(code, static_cast<unsigned>(step - smallest_step) * one +
                                static_cast<unsigned>(std::nearbyint(std::ldexp(size, -step))));
    }
    if (std::signbit(value) && (has_negative_zero || code != 0)) code |= sign;
    bits = static_cast<std::uint8_t>(code);
  }

  explicit operator float() const {
    const unsigned code = bits & (sign - 1);
    if (has_negative_zero ? code >= Nan : bits == Nan)
      return std::numeric_limits<float>::quiet_NaN();
    const unsigned binade = std::max(code / one, 1U) - 1;
    const float size = Infinity != 0 && code == Infinity
                           ? std::numeric_limits<float>::infinity()
                           : std::ldexp(static_cast<float>(code - binade * one),
                                        smallest_step + static_cast<int>(binade));
    return bits >= sign ? -size : size;
  }
};

enum class Family { none, integers, floats, complex };

Family family_of(ElementType type) {
  if (type == ElementType::boolean) return Family::none;
  if (type == ElementType::c64 || type == ElementType::c128) return Family::complex;
  return type <= ElementType::i64 ? Family::integers : Family::floats;
}

/// Calls `work` with a value of the type.
template <class Work>
void with_float(ElementType type, Work work) {
  switch (type) {
    case ElementType::f64:
    case ElementType::c128:
      return work(double());
    case ElementType::f16:
      return work(Float16());
    case ElementType::bf16:
      return work(BFloat16());
    case ElementType::f8_e4m3:
      return work(Float8<3, 7, 0, 0x7F>());
    case ElementType::f8_e5m2:
      return work(Float8<2, 15, 0x7C, 0x7D>());
    case ElementType::f8_e4m3_fnuz:
      return work(Float8<3, 8, 0, 0x80>());
    case ElementType::f8_e5m2_fnuz:
      return work(Float8<2, 16, 0, 0x80>());
    default:
      return work(float());
  }
}

template <class From, class To>
void cast_each(const void* source, void* target, std::size_t count) {
#pragma omp simd
  for (std::size_t at = 0; at < count; ++at) {
    From value;
    std::memcpy(&value, static_cast<const std::byte*>(source) + at * sizeof value, sizeof value);
    const auto result = static_cast<To>(value);
    std::memcpy(static_cast<std::byte*>(target) + at * sizeof result, &result, sizeof result);
  }
}

/// The least and the greatest size that a type of float holds, but for 0 and infinity.
std::pair<float, float> range_of_float(ElementType type) {
  // clang-format off
  switch (type) {
    case ElementType::f16: return {0x1p-24F, 65504};
    case ElementType::bf16: return {0x1p-133F, 0x1.fep127F};
    case ElementType::f8_e4m3: return {0x1p-9F, 448};
    case ElementType::f8_e5m2: return {0x1p-16F, 57344};
    case ElementType::f8_e4m3_fnuz: return {0x1p-10F, 240};
    case ElementType::f8_e5m2_fnuz: return {0x1p-17F, 57344};
    default: return {0x1p-149F, std::numeric_limits<float>::max()};
  }
  // clang-format on
}

/// By their bits, which is a loop that vectorises.
bool are_in_range(std::span<const float> values, std::pair<float, float> range) {
  const auto least = std::bit_cast<std::int32_t>(range.first);
  const auto greatest = std::bit_cast<std::int32_t>(range.second);
  const float* const first = values.data();
  int outside = 0;
#pragma omp simd reduction(+ : outside)
  for (std::size_t at = 0; at < values.size(); ++at) {
    const auto size = std::bit_cast<std::int32_t>(std::abs(first[at]));
    outside += (size > greatest ? 1 : 0) + (size < least ? 1 : 0) - (size == 0 ? 1 : 0);
  }
  return outside == 0;
}

constexpr std::size_t cast_block = 1024;

void count_losses(ElementType from, const std::byte* source, ElementType to,
                  const std::byte* target, std::size_t count, CastLosses& losses) {
  std::array<double, cast_block> before;  // NOLINT(*-member-init)
  std::array<float, cast_block> after;    // NOLINT(*-member-init)
  with_float(from, [&]<class From>(From) {
    if constexpr (std::is_same_v<From, double>) {
      std::memcpy(before.data(), source, count * sizeof(double));
    } else {
      cast_each<From, float>(source, after.data(), count);
      cast_each<float, double>(after.data(), before.data(), count);
    }
  });
  with_float(to, [&]<class To>(To) { cast_each<To, float>(target, after.data(), count); });
  // Only `f8_e4m3` saturates, and it rounds values up to 464 to its greatest, 448.
  const double limit = static_cast<double>(range_of_float(to).second) * 464 / 448;
  for (std::size_t at = 0; at < count; ++at) {
    const bool is_out = std::isfinite(after[at]) ? std::abs(before[at]) > limit
                                                 : !std::isnan(before[at]) &&
                                                       before[at] != static_cast<double>(after[at]);
    losses.too_large += is_out ? 1 : 0;
    losses.zeroed += before[at] != 0 && after[at] == 0 ? 1 : 0;
  }
}

// Through `float`, which holds every narrower type exactly.
void convert_floats(ElementType from, const std::byte* source, ElementType to, std::byte* target,
                    std::int64_t count, CastLosses* losses) {
  std::array<float, cast_block> middle;  // NOLINT(*-member-init)
  const bool is_from_double = from == ElementType::f64 || from == ElementType::c128;
  for (auto left = static_cast<std::size_t>(count); left > 0;) {
    const std::size_t now = std::min(left, middle.size());
    const std::byte* const block = source;
    const std::byte* const result = target;
    with_float(from, [&]<class From>(From) {
      cast_each<From, float>(source, middle.data(), now);
      source += now * sizeof(From);
    });
    with_float(to, [&]<class To>(To) {
      cast_each<float, To>(middle.data(), target, now);
      target += now * sizeof(To);
    });
    if (losses != nullptr &&
        (is_from_double || !are_in_range({middle.data(), now}, range_of_float(to))))
      count_losses(from, block, to, result, now, *losses);
    left -= now;
  }
}

bool is_signed(ElementType type) {
  return name_of(type).front() == 'I';
}

bool convert_integers(ElementType from, const std::byte* source, ElementType to, std::byte* target,
                      std::int64_t count) {
  const auto from_bytes = static_cast<std::size_t>(size_of(from));
  const auto to_bytes = static_cast<std::size_t>(size_of(to));
  const bool from_is_signed = is_signed(from);
  const bool to_is_signed = is_signed(to);
  const std::uint64_t largest = ~std::uint64_t{0} >> (64 - 8 * to_bytes + (to_is_signed ? 1 : 0));
  for (; count > 0; --count, source += from_bytes, target += to_bytes) {
    const bool is_negative = from_is_signed && source[from_bytes - 1] >= std::byte{0x80};
    std::uint64_t bits = is_negative ? ~std::uint64_t{0} : 0;
    std::memcpy(&bits, source, from_bytes);
    if (is_negative ? !to_is_signed || ~bits > largest : bits > largest) return false;
    std::memcpy(target, &bits, to_bytes);
  }
  return true;
}

}  // namespace

bool can_convert(ElementType from, ElementType to) {
  return family_of(from) == family_of(to);
}

bool convert(ElementType from, const std::byte* source, ElementType to, std::byte* target,
             std::int64_t count, CastLosses* losses) {
  if (from == to) {
    std::copy_n(source, count * size_of(from), target);
  } else if (family_of(from) == Family::integers) {
    return convert_integers(from, source, to, target, count);
  } else {
    convert_floats(from, source, to, target, family_of(from) == Family::complex ? 2 * count : count,
                   losses);
  }
  return true;
}

}  // namespace weft::detail
