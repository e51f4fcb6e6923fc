#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

struct XXH3_state_s;

namespace weft::detail {

/// XXH3-64 as 16 hexadecimal digits, the value that `xxhsum -H3` prints.
std::string checksum(std::span<const std::byte> bytes);
std::string checksum(std::string_view text);

/// The same as a number.
std::uint64_t hash_of(std::string_view text);

/// The CRC-32 of zip and gzip, going on from that of the bytes `before`.
std::uint32_t crc_of(std::string_view bytes, std::uint32_t before = 0);

/// The CRC of two stretches together, from theirs.
std::uint32_t joined_crc(std::uint32_t first, std::uint32_t second, std::int64_t second_bytes);

/// The `checksum` of bytes that arrive in pieces.
class RunningChecksum {
 public:
  RunningChecksum();

  void add(std::span<const std::byte> bytes);

  /// The checksum of all that was added since the last call.
  std::string finish();

 private:
  struct Free {
    void operator()(XXH3_state_s* state) const;
  };
  std::unique_ptr<XXH3_state_s, Free> state_;
};

}  // namespace weft::detail
