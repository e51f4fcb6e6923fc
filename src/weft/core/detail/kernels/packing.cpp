#include "weft/core/detail/kernels/packing.hpp"

namespace weft::detail {
namespace {

struct alignas(16) WideWord {
  std::uint64_t halves[2];
};

// A thread for each word, so that the dense side is coalesced. The last axis of `strides` is bytes.
template <class Word>
void move_words(const Space& space, const StridedBytes& spread, Strides strides, std::byte* packed,
                bool packs) {
  constexpr auto size = static_cast<std::int64_t>(sizeof(Word));
  if (const int last = strides.axes - 1; last >= 0 && strides.bytes[last] == 1) {
    --strides.axes;
    strides.append(strides.shape[last] / size, size);
  }
  std::byte* const array = spread.array;
  Word* const dense = reinterpret_cast<Word*>(packed);
  const std::int64_t first = spread.first / size;
  Kokkos::parallel_for(
      "weft::pack_strided", Range(space, 0, spread.bytes / size), KOKKOS_LAMBDA(std::int64_t at) {
        Word& place = *reinterpret_cast<Word*>(array + strides.offset_of(first + at));
        if (packs) {
          dense[at] = place;
        } else {
          place = dense[at];
        }
      });
}

void move_in_widest_words(const Space& space, const StridedBytes& spread, std::byte* packed,
                          bool packs) {
  if (spread.bytes == 0) return;
  Strides strides = spread.strides;
  strides.append(spread.width, 1);
  std::int64_t sizes = spread.first | spread.bytes | reinterpret_cast<std::intptr_t>(packed) |
                       reinterpret_cast<std::intptr_t>(spread.array);
  for (int axis = 0; axis < strides.axes; ++axis) {
    const bool is_of_bytes = axis == strides.axes - 1 && strides.bytes[axis] == 1;
    sizes |= is_of_bytes ? strides.shape[axis] : strides.bytes[axis];
  }
  if (strides.axes < 1 || strides.bytes[strides.axes - 1] != 1) sizes = 1;
  if (sizes % 16 == 0) return move_words<WideWord>(space, spread, strides, packed, packs);
  if (sizes % 8 == 0) return move_words<std::uint64_t>(space, spread, strides, packed, packs);
  if (sizes % 4 == 0) return move_words<std::uint32_t>(space, spread, strides, packed, packs);
  if (sizes % 2 == 0) return move_words<std::uint16_t>(space, spread, strides, packed, packs);
  move_words<std::uint8_t>(space, spread, strides, packed, packs);
}

}  // namespace

void pack_strided(const Space& space, const StridedBytes& from, std::byte* to) {
  move_in_widest_words(space, from, to, true);
}

void unpack_strided(const Space& space, const std::byte* from, const StridedBytes& to) {
  move_in_widest_words(space, to, const_cast<std::byte*>(from), false);
}

}  // namespace weft::detail
