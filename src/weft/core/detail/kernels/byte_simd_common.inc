// Masks with a bit for each of 64 bytes. Included within the namespace of each instruction set.
namespace hn = hwy::HWY_NAMESPACE;

using Bits = std::uint64_t;
constexpr hn::CappedTag<std::int8_t, 64> byte_lanes;

template <class Test>
HWY_INLINE Bits bits_where(const char* bytes, Test test) {
  Bits bits = 0;
  for (std::size_t at = 0; at < 64; at += hn::MaxLanes(byte_lanes)) {
    Bits some = 0;
    const auto loaded = hn::LoadU(byte_lanes, reinterpret_cast<const std::int8_t*>(bytes + at));
    hn::StoreMaskBits(byte_lanes, test(loaded), reinterpret_cast<std::uint8_t*>(&some));
    bits |= some << at;
  }
  return bits;
}

HWY_INLINE auto all_lanes(int byte) {
  return hn::Set(byte_lanes, static_cast<std::int8_t>(byte));
}

HWY_INLINE Bits bits_equal(const char* bytes, char byte) {
  return bits_where(bytes, [=](auto some) HWY_ATTR { return hn::Eq(some, all_lanes(byte)); });
}

/// Both are ASCII, and count as between.
HWY_INLINE Bits bits_between(const char* bytes, char least, char most) {
  return bits_where(bytes, [=](auto some) HWY_ATTR {
    return hn::And(hn::Gt(some, all_lanes(least - 1)), hn::Lt(some, all_lanes(most + 1)));
  });
}

HWY_INLINE Bits bits_beyond_ascii(const char* bytes) {
  return bits_where(bytes, [](auto some) HWY_ATTR { return hn::Lt(some, all_lanes(0)); });
}
