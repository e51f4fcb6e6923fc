#include "weft/core/detail/memory/streaming_copy.hpp"

#include <cstdint>
#include <cstring>

// Highway compiles the rest of this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "weft/core/detail/memory/streaming_copy.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace weft::detail::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

constexpr std::size_t line_words = 64 / sizeof(std::uint32_t);

void stream_line(std::uint32_t* to, const std::uint32_t* from) {
  const hn::CappedTag<std::uint32_t, line_words> tag;
  for (std::size_t at = 0; at < line_words; at += hn::Lanes(tag))
    hn::Stream(hn::LoadU(tag, from + at), tag, to + at);
}

// Four pages side by side while there are that many, since hardware prefetches only within a page.
// Several lines from each in turn: with one, Zen 3 is up to six times slower when source and target
// start at about the same place in their pages, as large arrays do.
void stream_lines(std::byte* target, const std::byte* source, std::size_t lines) {
  constexpr std::size_t page_words = 4096 / sizeof(std::uint32_t);
  constexpr std::size_t turn_words = 8 * line_words;
  auto* const to = reinterpret_cast<std::uint32_t*>(target);
  const auto* const from = reinterpret_cast<const std::uint32_t*>(source);
  const std::size_t words = lines * line_words;
  std::size_t done = 0;
  for (; done + 4 * page_words <= words; done += 4 * page_words) {
    for (std::size_t turn = done; turn < done + page_words; turn += turn_words) {
      for (std::size_t start = turn; start < turn + 4 * page_words; start += page_words) {
        for (std::size_t at = start; at < start + turn_words; at += line_words)
          stream_line(to + at, from + at);
      }
    }
  }
  for (; done < words; done += line_words) stream_line(to + done, from + done);
}

}  // namespace weft::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::detail {

HWY_EXPORT(stream_lines);

void streaming_copy(std::byte* target, const std::byte* source, std::size_t bytes) {
  constexpr std::size_t line = 64;
  const std::size_t head = -reinterpret_cast<std::uintptr_t>(target) % line;
  if (bytes < 8 * line || (reinterpret_cast<std::uintptr_t>(source) + head) % 4 != 0) {
    std::memcpy(target, source, bytes);
    return;
  }
  const std::size_t tail = (bytes - head) % line;
  std::memcpy(target, source, head);
  HWY_DYNAMIC_DISPATCH(stream_lines)(target + head, source + head, (bytes - head) / line);
  std::memcpy(target + bytes - tail, source + bytes - tail, tail);
}

void finish_streaming() {
  hwy::FlushStream();
}

}  // namespace weft::detail
#endif
