#pragma once

#include <nccl.h>

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "weft/comm/detail/settings/group_plan.hpp"

namespace weft::detail {

/// For a non-blocking communicator. It points into its arguments, and NCCL keeps those pointers.
ncclConfig_t config_of(const std::string& group, const std::vector<Entry>& fields);

/// Sets environment variables, and puts back what was there.
class ScopedVariables {
 public:
  explicit ScopedVariables(const Variables& variables);
  ScopedVariables(const ScopedVariables&) = delete;
  ScopedVariables& operator=(const ScopedVariables&) = delete;
  ~ScopedVariables();

 private:
  std::vector<std::pair<std::string, std::optional<std::string>>> previous_;
};

}  // namespace weft::detail
