#include "common/local_tier.hpp"

#include <cstdlib>

namespace weft::app {

namespace fs = std::filesystem;

void add_local_dir_option(Options& options, std::optional<fs::path>& folder,
                          const std::string& help) {
  options.custom(
      "local-dir", "DIR", [&folder](const std::string& path) { folder = path; },
      help + " (default: WEFT_LOCAL_DIR)");
}

bool has_local_dir(const Communicator& ranks, const std::optional<fs::path>& folder) {
  const char* const variable = std::getenv("WEFT_LOCAL_DIR");
  return ranks.any(!folder.value_or(variable != nullptr ? variable : "").empty());
}

bool may_have_local_checkpoints(const fs::path& series) {
  std::error_code ignored;
  return fs::exists(series / "local-history", ignored);
}

}  // namespace weft::app
