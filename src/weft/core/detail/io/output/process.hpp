#pragma once

#include <string>
#include <string_view>

// Whether the owner of a file still runs. `flock` cannot tell: on GPFS, BeeGFS and some Lustre
// mounts it holds only within a node, and NFS refuses it for folders.
namespace weft::detail {

inline constexpr std::size_t process_id_digits = 30;

/// Hexadecimal digits that tell this process from all others, on any node and after any reboot.
std::string own_process_id();

enum class Liveness { alive, ended, unknown };

/// Of the process whose id `text` starts with. Only its own node knows.
Liveness liveness_of(std::string_view text);

std::string host_name();

}  // namespace weft::detail
