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

  [[nodiscard]] std::uint64_t value() const { return sum_; }

  /// Of all ranks, as 16 hexadecimal digits. Collective.
  [[nodiscard]] std::string total(const Communicator& ranks) const;

 private:
  std::uint64_t position_;
  std::uint64_t sum_ = 0;
};

/// Writes a dataset's chunk files, and those of its loss mask, but for any that an earlier launch
/// finished. Each is written by one rank. Both calls are collective.
class ChunkFiles {
 public:
  /// Removes from the job's output all that is not a finished chunk.
  ChunkFiles(Heartbeat& heartbeat, const ResumableJob& job);

  /// Sets the manifest's tokens, chunks and fingerprint, and its chunk size if that is 0.
  void write(const IdSequence& ids, PackManifest& manifest);

 private:
  Heartbeat& heartbeat_;
  const ResumableJob& job_;
  std::string finished_;  // their records
};

}  // namespace weft::detail
