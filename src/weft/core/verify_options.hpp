#pragma once

namespace weft {

/// For reading all of a checkpoint or a dataset, to check it.
struct VerifyOptions {
  bool show_progress = false;  ///< On stderr, from rank 0.
};

}  // namespace weft
