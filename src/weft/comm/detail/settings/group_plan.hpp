#pragma once

#include <string>
#include <utility>
#include <vector>

#include "weft/comm/detail/settings/settings_file.hpp"
#include "weft/comm/options.hpp"

namespace weft::detail {

using Variables = std::vector<std::pair<std::string, std::string>>;

/// What the NCCL in this process can do. Versions are codes such as 22809.
struct NcclFacts {
  int version = 0;  ///< Zero on the MPI back end.
  int header_version = 0;
  bool has_cached_buffers = false;  ///< An earlier Runtime's communicator has fixed their sizes.
};

/// Such as "2.28.9".
std::string nccl_version_text(int code);

/// How to make one group's communicator, and what then becomes of each key.
struct GroupPlan {
  std::vector<Entry> fields;
  Variables variables;  ///< To hold for as long as the communicator is being made.
  std::vector<CommSetting> report;
  std::vector<std::string> warnings;
};

/// What NCCL must find in the environment at its very first call.
Variables first_call_variables(const SettingsFile& file, const NcclFacts& nccl);

/// Reads the environment, so NCCL must have added its own configuration files to that by now.
GroupPlan plan_group(const SettingsFile& file, const std::string& group, const NcclFacts& nccl);

}  // namespace weft::detail
