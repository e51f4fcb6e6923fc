#include <algorithm>
#include <bit>

#include "weft/data/detail/tokenizers/patterns/scanner.hpp"

// Highway compiles the rest of this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "weft/data/detail/tokenizers/patterns/scanner_simd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

// Each block of 64 bytes begins where a piece does, so nothing is carried from one to the next. A
// mask has a bit for each byte: `mask << 1` marks the bytes that follow, and `mask >> 1` those
// before.
HWY_BEFORE_NAMESPACE();
namespace weft::detail::tokenizers::HWY_NAMESPACE {
namespace {

#include "weft/core/detail/kernels/byte_simd_common.inc"

struct Block {
  explicit Block(const char* text) : bytes(text) {}

  [[nodiscard]] HWY_INLINE Bits equal_to(char byte) const { return bits_equal(bytes, byte); }

  const char* bytes;
  Bits capitals = bits_between(bytes, 'A', 'Z');
  Bits letters = capitals | bits_between(bytes, 'a', 'z');
  Bits digits = bits_between(bytes, '0', '9');
  Bits spaces = equal_to(' ');
  Bits blanks = spaces | bits_between(bytes, '\t', '\r');
  Bits others = ~(letters | digits | blanks);
};

HWY_INLINE Bits firsts(Bits runs) {
  return runs & ~(runs << 1U);
}

/// All bits below the lowest that is set.
HWY_INLINE Bits below(Bits bits) {
  return ~bits & (bits - 1);
}

/// The last blank before anything else that is `known`.
HWY_INLINE Bits last_blanks(const Block& block, Bits known) {
  return block.blanks & (~block.blanks & known) >> 1U;
}

HWY_INLINE Bits starts_in_gpt2(const Block& block, Bits known) {
  const Bits runs = firsts(block.letters) | firsts(block.digits) | firsts(block.others);
  return (runs & ~(block.spaces << 1U)) | firsts(block.blanks) | last_blanks(block, known);
}

HWY_INLINE Bits starts_in_llama3(const Block& block, Bits known, const Rules& rules) {
  const Bits line_ends = block.equal_to('\n') | block.equal_to('\r');
  const Bits inline_blanks = block.blanks & ~line_ends;
  const Bits signs = firsts(block.others) & ~(block.spaces << 1U);
  Bits starts = signs | (firsts(block.letters) & ~((inline_blanks | signs) << 1U));

  if (rules.digits == 1) starts |= block.digits;
  const Bits third_digits = block.digits & block.digits << 1U & block.digits << 2U;
  for (Bits groups = firsts(block.digits); groups != 0; groups = groups << 3U & third_digits)
    starts |= groups;

  // Signs take the line ends after them. The carry of the sum runs through those.
  const Bits taken = line_ends & ~(line_ends + (line_ends & block.others << 1U));
  const Bits last = last_blanks(block, known) & inline_blanks;
  Bits indents = last;  // the blanks after a run's last line end
  Bits spans = inline_blanks;
  for (unsigned length = 1; length < 64; length *= 2) {
    indents |= indents >> length & spans;
    spans &= spans >> length;
  }
  starts |= firsts(block.blanks & ~taken) | last | (indents & line_ends << 1U);
  if (!rules.is_o200k) return starts;
  return (starts | (block.capitals & (block.letters & ~block.capitals) << 1U)) &
         below(block.equal_to('/') & line_ends << 1U);
}

/// Of the pieces after the first, up to whatever bit operations leave open.
HWY_INLINE Bits starts_in(const char* bytes, std::size_t count, const Rules& rules) {
  const Block block(bytes);
  const Bits known = below(bits_beyond_ascii(bytes) | (count < 64 ? Bits{1} << count : 0));
  const Bits starts =
      rules.is_gpt2 ? starts_in_gpt2(block, known) : starts_in_llama3(block, known, rules);
  // An apostrophe may begin an ending such as 's. In o200k that belongs to the word before it.
  const Bits endings = block.equal_to('\'') & starts & ~((~block.letters & known) >> 1U);
  return starts & known & below(rules.is_o200k ? endings : endings << 1U) & ~Bits{1};
}

}  // namespace

std::size_t cut_ascii(const Rules& rules, std::string_view text, std::size_t start,
                      std::size_t offset, Ends& ends) {
  while (Bits starts = starts_in(text.data() + start, text.size() - start, rules)) {
    std::uint32_t* out = ends.room_for(64 + 8);
    ends.grow(static_cast<std::size_t>(std::popcount(starts)));
    const auto base = static_cast<std::uint32_t>(offset + start);
    start += static_cast<std::size_t>(63 - std::countl_zero(starts));
    // In eights, whatever their number, which is easier to predict.
    while (starts != 0) {
      for (int count = 0; count < 8; ++count, starts &= starts - 1)
        *out++ = base + static_cast<std::uint32_t>(std::countr_zero(starts));
    }
  }
  return start;
}

}  // namespace weft::detail::tokenizers::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::detail::tokenizers {

HWY_EXPORT(cut_ascii);

std::size_t cut_ascii(const Rules& rules, std::string_view text, std::size_t start,
                      std::size_t offset, Ends& ends) {
  return HWY_DYNAMIC_DISPATCH(cut_ascii)(rules, text, start, offset, ends);
}

}  // namespace weft::detail::tokenizers
#endif
