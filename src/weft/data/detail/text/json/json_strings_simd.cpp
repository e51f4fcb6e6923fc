#include <utf8proc.h>

#include <bit>
#include <charconv>
#include <cstring>

#include "weft/data/detail/text/json/json_strings.hpp"

// Highway compiles the rest of this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "weft/data/detail/text/json/json_strings_simd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace weft::detail::HWY_NAMESPACE {
namespace {

#include "weft/core/detail/kernels/byte_simd_common.inc"

constexpr std::size_t longest_escape = 6;

/// Returns how many bytes it took, which is 0 unless they are a simple escape.
HWY_INLINE std::size_t decode_escape(const char* in, char*& out) {
  if (in[0] != '\\') return 0;
  if (const char meaning = meaning_of_escape(in[1]); meaning != 0) {
    *out++ = meaning;
    return 2;
  }
  std::uint16_t code = 0;
  const bool is_code = in[1] == 'u' && std::from_chars(in + 2, in + longest_escape, code, 16).ptr ==
                                           in + longest_escape;
  if (!is_code || (code >= 0xd800 && code < 0xe000)) return 0;
  out += utf8proc_encode_char(code, reinterpret_cast<utf8proc_uint8_t*>(out));
  return longest_escape;
}

}  // namespace

std::size_t decode_json_string(std::string_view text, GrowingList<char>& decoded) {
  char* const first = decoded.room_for(text.size());
  char* out = first;
  std::size_t at = 0;
  // Each run of plain bytes is copied as 64, whatever its length.
  for (bool is_simple = true; is_simple && at + 128 + longest_escape <= text.size();) {
    const char* const in = text.data() + at;
    const Bits special = bits_equal(in, '"') | bits_equal(in, '\\') | bits_between(in, 0, ' ' - 1);
    std::size_t taken = 0;
    while (is_simple && taken < 64) {
      const std::size_t plain = std::min<std::size_t>(
          static_cast<std::size_t>(std::countr_zero(special >> taken)), 64 - taken);
      std::memcpy(out, in + taken, 64);
      out += plain;
      taken += plain;
      if (taken == 64) break;
      const std::size_t escaped = decode_escape(in + taken, out);
      is_simple = escaped > 0;
      taken += escaped;
    }
    at += taken;
  }
  decoded.grow(static_cast<std::size_t>(out - first));
  return at;
}

}  // namespace weft::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::detail {

HWY_EXPORT(decode_json_string);

std::size_t decode_json_string(std::string_view text, GrowingList<char>& decoded) {
  return HWY_DYNAMIC_DISPATCH(decode_json_string)(text, decoded);
}

}  // namespace weft::detail
#endif
