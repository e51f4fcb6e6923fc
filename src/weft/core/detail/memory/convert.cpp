#include "weft/core/detail/memory/convert.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>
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

// Through `float`, which holds every narrower type exactly.
void convert_floats(ElementType from, const std::byte* source, ElementType to, std::byte* target,
                    std::int64_t count) {
  std::array<float, 1024> middle;  // NOLINT(*-member-init)
  for (auto left = static_cast<std::size_t>(count); left > 0;) {
    const std::size_t now = std::min(left, middle.size());
    with_float(from, [&]<class From>(From) {
      cast_each<From, float>(source, middle.data(), now);
      source += now * sizeof(From);
    });
    with_float(to, [&]<class To>(To) {
      cast_each<float, To>(middle.data(), target, now);
      target += now * sizeof(To);
    });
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
             std::int64_t count) {
  if (from == to) {
    std::copy_n(source, count * size_of(from), target);
  } else if (family_of(from) == Family::integers) {
    return convert_integers(from, source, to, target, count);
  } else {
    convert_floats(from, source, to, target,
                   family_of(from) == Family::complex ? 2 * count : count);
  }
  return true;
}

}  // namespace weft::detail
