#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace weft {

/// What moves Views. Host values always travel over MPI.
enum class Backend {
  automatic,  ///< `WEFT_BACKEND` if it is set; else NCCL in a CUDA build, and MPI in any other.
  mpi,        ///< Device memory is staged through the host.
  nccl,       ///< An error in a build without it.
};

/// "auto", "mpi" or "nccl".
std::string_view name_of(Backend backend);

/// The inverse, in any letter case.
Backend backend_named(std::string_view name);

/// How a job communicates. All ranks give the same.
struct CommOptions {
  Backend backend = Backend::automatic;

  /// A JSON file of NCCL settings for each group, which rank 0 reads; see docs/nccl.md. If this is
  /// empty, `WEFT_COMM_CONFIG` may name one.
  std::filesystem::path config = {};

  /// Groups that the file may name beside those of the first Mesh, since the program makes them.
  std::vector<std::string> other_groups = {};

  /// Whether to warn of the settings that do not apply as written.
  bool report_settings = true;

  /// Whether ranks compare each operation's kind, count, type and root before they run it, at the
  /// price of one more collective. `WEFT_CHECK=1` turns it on too.
  bool check = false;
};

/// What became of one key of the settings file in one group.
struct CommSetting {
  enum class Effect {
    applied,       ///< It holds for this group.
    process_wide,  ///< One value holds for all groups; `reason` says which.
    unsupported,   ///< It does nothing.
  };

  std::string group;
  std::string key;
  std::string value;
  Effect effect = Effect::unsupported;
  std::string reason;
};

/// "applied", "process-wide" or "unsupported".
std::string_view name_of(CommSetting::Effect effect);

}  // namespace weft
