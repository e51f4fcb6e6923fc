#pragma once

#include <exception>
#include <filesystem>
#include <memory>
#include <span>

#include "weft/checkpoint/detail/saving/shard_writer.hpp"
#include "weft/checkpoint/detail/tiers/holdings.hpp"

namespace weft::detail {

/// Moves stripes between the stores of one checkpoint, over MPI, through buffers that it keeps.
/// Copies, parity, rebuilds and reads of other nodes' files are all this.
class StripeTransfers {
 public:
  /// Collective.
  explicit StripeTransfers(const Stores& stores);
  StripeTransfers(const StripeTransfers&) = delete;
  StripeTransfers& operator=(const StripeTransfers&) = delete;

  /// With transfers under way, it gives them a moment to end, and then leaves MPI their memory.
  ~StripeTransfers();

  /// Starts to make those of the files that are this rank's, in the checkpoint `name`. Each gets
  /// its name once it is on the disk. What `snapshot` has is sent from there. Collective.
  void start(const std::string& name, std::span<const StripedFile> files,
             const Snapshot* snapshot = nullptr);

  /// Starts to put this rank's stripes, which have one source each, end to end in `memory`.
  /// Collective.
  void start(const std::string& name, std::vector<Stripe> stripes, std::byte* memory);

  /// Returns whether this rank's part has ended. If it does not wait, a thread does the writing. A
  /// rank that has failed still takes its part. Local, but all ranks must go on calling it.
  bool advance(bool waits);

  /// This rank's, once its part has ended. Local.
  [[nodiscard]] std::exception_ptr failure() const;

  /// Waits, and throws on all ranks. Collective.
  void finish();

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace weft::detail
