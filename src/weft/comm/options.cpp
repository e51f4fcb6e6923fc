#include "weft/comm/options.hpp"

#include <array>

#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/text/spelling.hpp"

namespace weft {

std::string_view name_of(Backend backend) {
  return std::array{"auto", "mpi", "nccl"}.at(static_cast<std::size_t>(backend));
}

Backend backend_named(std::string_view name) {
  for (const Backend backend : {Backend::automatic, Backend::mpi, Backend::nccl}) {
    if (detail::lower_case(name) == name_of(backend)) return backend;
  }
  detail::bad_input("'{}' is not a back end; use auto, mpi or nccl", name);
}

std::string_view name_of(CommSetting::Effect effect) {
  return std::array{"applied", "process-wide", "unsupported"}.at(static_cast<std::size_t>(effect));
}

}  // namespace weft
