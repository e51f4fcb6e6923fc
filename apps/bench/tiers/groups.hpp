#pragma once

#include "weft/comm/runtime.hpp"

namespace weft::app {

/// The job's failure groups, as one rank sees them.
struct FailureGroups {
  int count = 1;
  bool are_pretended = false;  ///< Whether each rank stands for one.
  bool is_lost = false;        ///< Whether this rank is in the one that the benchmark loses.
  int survivors = 0;           ///< The ranks that are not.
  int target = 0;              ///< Where a bare exchange sends this rank's bytes,
  int source = 0;              ///< and whose it receives.
};

/// If the job has only one, this sets WEFT_FAILURE_GROUP to make one of each rank. Collective.
FailureGroups arrange_failure_groups(const Runtime& runtime);

}  // namespace weft::app
