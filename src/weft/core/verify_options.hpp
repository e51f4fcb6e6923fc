#pragma once

namespace weft {

/// For reading all of a checkpoint or a dataset, to check it.
struct VerifyOptions {
  bool show_progress = false;  ///< As a Progress, from rank 0.
};

}  // namespace weft
