#include "weft/comm/detail/nccl/config.hpp"

#include <cstdlib>

#include "weft/core/detail/fail.hpp"

namespace weft::detail {
namespace {

void assign(int& field, const Entry& entry) {
  field = static_cast<int>(entry.number);
}

void assign(const char*& field, const Entry& entry) {
  field = entry.text.c_str();
}

// A template, so that it compiles against an nccl.h that lacks the newer fields.
template <class Config>
bool set_field(Config& config, const Entry& entry) {
#define WEFT_FIELD(name)                   \
  if constexpr (requires { config.name; }) \
    if (entry.key->field == #name) return assign(config.name, entry), true
  WEFT_FIELD(commName);
  WEFT_FIELD(maxCTAs);
  WEFT_FIELD(minCTAs);
  WEFT_FIELD(cgaClusterSize);
  WEFT_FIELD(netName);
  WEFT_FIELD(trafficClass);
  WEFT_FIELD(collnetEnable);
  WEFT_FIELD(CTAPolicy);
  WEFT_FIELD(nvlsCTAs);
  WEFT_FIELD(nChannelsPerNetPeer);
  WEFT_FIELD(nvlinkCentricSched);
  WEFT_FIELD(graphUsageMode);
  WEFT_FIELD(numRmaCtx);
  WEFT_FIELD(maxP2pPeers);
  WEFT_FIELD(graphStreamOrdering);
#undef WEFT_FIELD
  return false;
}

template <class Config>
void set_name(Config& config, const std::string& group) {
  if constexpr (requires { config.commName; }) config.commName = group.c_str();
}

}  // namespace

ncclConfig_t config_of(const std::string& group, const std::vector<Entry>& fields) {
  ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
  config.blocking = 0;
  set_name(config, group);
  for (const Entry& entry : fields) {
    if (!set_field(config, entry))
      fail(Error::Kind::internal, "this nccl.h has no field {}", entry.key->field);
  }
  // NCCL takes an unset maximum for a very small one, and refuses the minimum.
  if (config.minCTAs > config.maxCTAs) config.maxCTAs = most_channels;
  return config;
}

ScopedVariables::ScopedVariables(const Variables& variables) {
  for (const auto& [name, value] : variables) {
    const char* const previous = std::getenv(name.c_str());
    previous_.emplace_back(
        name, previous != nullptr ? std::optional<std::string>(previous) : std::nullopt);
    ::setenv(name.c_str(), value.c_str(), 1);
  }
}

ScopedVariables::~ScopedVariables() {
  for (const auto& [name, value] : previous_) {
    if (value) {
      ::setenv(name.c_str(), value->c_str(), 1);
    } else {
      ::unsetenv(name.c_str());
    }
  }
}

}  // namespace weft::detail
