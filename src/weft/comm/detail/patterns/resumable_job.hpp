#pragma once

#include <functional>
#include <optional>

#include "weft/comm/communicator.hpp"
#include "weft/core/detail/io/output/resumable_output.hpp"

namespace weft::detail {

/// Long work by all ranks on one ResumableOutput, which rank 0 holds. All calls but the two for
/// paths are collective.
class ResumableJob {
 public:
  /// The target has been recovered and checked. Only rank 0's `check` and `identity` count.
  ResumableJob(Communicator ranks, const std::filesystem::path& target,
               StagedDirectory::Check check, const std::string& identity);

  [[nodiscard]] const std::filesystem::path& output() const { return output_; }
  [[nodiscard]] const std::filesystem::path& scratch() const { return scratch_; }

  /// Runs collective `work`, then `finish` on rank 0, and commits. After a stop or an `io` Error,
  /// what the journals vouch for stays. After any other, nothing does.
  void complete(const std::function<void()>& work, const std::function<void()>& finish);

 private:
  Communicator ranks_;
  std::optional<ResumableOutput> folders_;
  std::filesystem::path output_;
  std::filesystem::path scratch_;
};

}  // namespace weft::detail
