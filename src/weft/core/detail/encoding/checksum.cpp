#include "weft/core/detail/encoding/checksum.hpp"

#include <fmt/core.h>
#include <libdeflate.h>
#include <xxhash.h>
#include <zlib.h>
#ifdef WEFT_XXHASH_DISPATCH
#include <xxh_x86dispatch.h>  // the same values, with the widest SIMD that the processor has
#endif

#include <new>

namespace weft::detail {
namespace {

std::string as_hex(XXH64_hash_t hash) {
  return fmt::format("{:016x}", hash);
}

}  // namespace

std::uint64_t hash_of(std::string_view text) {
  return XXH3_64bits(text.data(), text.size());
}

std::string checksum(std::span<const std::byte> bytes) {
  return as_hex(XXH3_64bits(bytes.data(), bytes.size()));
}

std::string checksum(std::string_view text) {
  return checksum(std::as_bytes(std::span(text)));
}

std::uint32_t crc_of(std::string_view bytes, std::uint32_t before) {
  // Several times as fast as zlib's. It takes a null pointer as a request to start again.
  return bytes.empty() ? before : libdeflate_crc32(before, bytes.data(), bytes.size());
}

std::uint32_t joined_crc(std::uint32_t first, std::uint32_t second, std::int64_t second_bytes) {
  return static_cast<std::uint32_t>(crc32_combine(first, second, second_bytes));
}

RunningChecksum::RunningChecksum() : state_(XXH3_createState()) {
  if (!state_) throw std::bad_alloc();
  XXH3_64bits_reset(state_.get());
}

void RunningChecksum::add(std::span<const std::byte> bytes) {
  XXH3_64bits_update(state_.get(), bytes.data(), bytes.size());
}

std::string RunningChecksum::finish() {
  const XXH64_hash_t hash = XXH3_64bits_digest(state_.get());
  XXH3_64bits_reset(state_.get());
  return as_hex(hash);
}

void RunningChecksum::Free::operator()(XXH3_state_s* state) const {
  XXH3_freeState(state);
}

}  // namespace weft::detail
