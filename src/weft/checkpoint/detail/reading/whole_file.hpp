#pragma once

#include "weft/checkpoint/detail/reading/chain.hpp"

namespace weft::detail {

/// Passes on all the bytes of one of the link's files, each once it has passed its checksum. It
/// needs no index. Local.
void read_whole_file(const Link& link, const std::string& name,
                     const std::function<void(std::span<const std::byte>)>& take);

}  // namespace weft::detail
