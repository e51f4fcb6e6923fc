#pragma once

#include <filesystem>

#include "weft/data/tokens.hpp"

namespace weft::app {

/// Tells whoever trains on an edge list to make walks of it first. It does not refuse, since pairs
/// can be real sequences. So it warns as soon as it can tell, and again when it goes out of scope,
/// below the log of the run. All calls are local.
class EdgeListWarning {
 public:
  /// Looks at the first lines of a file, before packing can fail on them.
  EdgeListWarning(Communicator ranks, std::filesystem::path data);
  EdgeListWarning(const EdgeListWarning&) = delete;
  EdgeListWarning& operator=(const EdgeListWarning&) = delete;
  ~EdgeListWarning();

  /// Looks at the first documents, for a packed folder, a pipe or a large compressed file.
  void check(const Tokens& tokens);

 private:
  void warn();

  Communicator ranks_;
  std::filesystem::path data_;
  std::string text_;  // empty until it has warned
  bool is_training_ = false;
};

}  // namespace weft::app
