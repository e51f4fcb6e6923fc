#pragma once

#include "weft/core/random.hpp"
#include "weft/data/detail/packing/source.hpp"

namespace weft::detail {

/// A checksum of a sequence of ids that ranks can take in parts: the sum, modulo 2^64, of a hash
/// of each id with its position.
class IdSum {
 public:
  explicit IdSum(std::int64_t first) : position_(static_cast<std::uint64_t>(first)) {}

  void add(std::span<const std::int64_t> ids) {
    constexpr Random hash(0);
    for (const std::int64_t id : ids) {
      sum_ += hash.bits(position_++ * 0xd1342543de82ef95 + static_cast<std::uint64_t>(id));
    }
  }

  /// As 16 hexadecimal digits. Collective.
  [[nodiscard]] std::string total(const Communicator& ranks) const;

 private:
  std::uint64_t position_;
  std::uint64_t sum_ = 0;
};

/// Writes and syncs the chunk files. It sets the manifest's tokens, its chunk size if that is 0,
/// and on rank 0 its chunks and fingerprint. Collective.
void write_chunks(Heartbeat& heartbeat, const Part& part, const std::filesystem::path& folder,
                  PackManifest& manifest);

}  // namespace weft::detail
