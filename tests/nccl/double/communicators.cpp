// The life of a communicator, and what it reads from the environment.

#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <nlohmann/json.hpp>
#include <set>
#include <thread>

#include "nccl/double/state.hpp"

namespace weft::nccl_double {
namespace {

using Json = nlohmann::json;
using Lane = Wire::Lane;
using Phase = Member::Phase;

constexpr std::string_view id_prefix = "weft-nccl-double-";

int version() {
  const std::string code = variable("NCCL_DOUBLE_VERSION");
  return code.empty() ? NCCL_VERSION_CODE : std::stoi(code);
}

/// On the first call, NCCL copies its file into the environment, and then reads NCCL_NO_CACHE.
const std::string& uncached_names() {
  static const std::string names = [] {
    std::ifstream file(variable("NCCL_CONF_FILE"));
    for (std::string name, value; std::getline(file, name, '=') && std::getline(file, value);) {
      ::setenv(name.c_str(), value.c_str(), 0);
    }
    return version() >= 22907 ? ',' + variable("NCCL_NO_CACHE") + ',' : "";
  }();
  return names;
}

std::string cached_variable(const std::string& name) {
  static std::map<std::string, std::string> cache;
  if (uncached_names().find(',' + name + ',') != std::string::npos) return variable(name.c_str());
  return cache.try_emplace(name, variable(name.c_str())).first->second;
}

Json settings_seen(const ncclConfig_t& config) {
  Json seen = Json::object();
  for (const char* name : {"NCCL_PROTO", "NCCL_ALGO"}) {
    if (!variable(name).empty()) seen[name] = variable(name);
  }
  for (const char* name : {"NCCL_LL_BUFFSIZE", "NCCL_LL128_BUFFSIZE", "NCCL_BUFFSIZE"}) {
    if (!cached_variable(name).empty()) seen[name] = cached_variable(name);
  }
  std::map<std::string, int> numbers{{"minCTAs", config.minCTAs},
                                     {"maxCTAs", config.maxCTAs},
                                     {"cgaClusterSize", config.cgaClusterSize}};
#if NCCL_VERSION_CODE >= 22803
  numbers.insert({{"trafficClass", config.trafficClass},
                  {"collnetEnable", config.collnetEnable},
                  {"CTAPolicy", config.CTAPolicy},
                  {"nvlsCTAs", config.nvlsCTAs},
                  {"nChannelsPerNetPeer", config.nChannelsPerNetPeer},
                  {"nvlinkCentricSched", config.nvlinkCentricSched},
                  {"splitShare", config.splitShare}});
#endif
  for (const auto& [name, value] : numbers) {
    if (value != NCCL_CONFIG_UNDEF_INT) seen[name] = value;
  }
  if (config.netName != nullptr) seen["netName"] = config.netName;
  return seen;
}

ncclResult_t check_config(const ncclConfig_t* config) {
  if (config == nullptr || config->magic != 0xcafebeef || config->size != sizeof *config) {
    return violation(ncclInvalidArgument, "a config that is not from NCCL_CONFIG_INITIALIZER");
  }
  if (config->minCTAs > config->maxCTAs)
    return violation(ncclInvalidArgument, "minCTAs above maxCTAs");
  if (config->blocking != 0)
    return violation(ncclInvalidArgument, "a blocking init, which has no deadline");
  return ncclSuccess;
}

ncclResult_t compare_greetings(Member& member, const Json& mine) {
  std::set<std::string> gpus;
  for (int peer = 0; peer < member.size; ++peer) {
    const Json theirs = Json::parse(member.wire->take(peer, Lane::hello).value_or(""));
    if (theirs["size"] != member.size)
      return violation(ncclInvalidUsage, "ranks disagree on the size");
    if (theirs["settings"] != mine)
      return violation(ncclInvalidUsage, "settings differ between ranks, or changed during init");
    const bool may_share = version() >= 23003 && variable("NCCL_MULTI_RANK_GPU_ENABLE") == "1";
    if (!gpus.insert(theirs["gpu"]).second && !may_share)
      return violation(ncclInvalidUsage, "two ranks on one GPU");
  }
  return ncclSuccess;
}

// Real NCCL reads the environment on a thread of its own, at any time until it has finished.
void poll_init(Member& member) {
  if (strikes("connect", &member)) member.state = ncclSystemError;
  if (member.state != ncclInProgress || strikes("stall", &member)) return;
  if (!member.wire->pump() || !member.wire->has_from_all(Lane::hello)) return;
  const Json seen = settings_seen(member.config);
  member.state = compare_greetings(member, seen);
  for (const char* name : {"NCCL_PROTO", "NCCL_ALGO"}) {
    if (variable(name).find(' ') != std::string::npos)
      member.state = violation(ncclInvalidUsage, "a blank in a selection");
  }
  if (member.state != ncclSuccess) return;
  member.phase = Phase::ready;
  member.algorithms = variable("NCCL_ALGO");
  if (member.rank == 0 && !variable("NCCL_DOUBLE_LOG").empty()) {
    std::ofstream(variable("NCCL_DOUBLE_LOG") + '/' + member.name + ".json") << seen.dump();
  }
}

// The communicator is quiet only once all its ranks have said so.
void poll_finalize(Member& member) {
  if (!member.wire->pump() || !member.wire->has_from_all(Lane::farewell)) return;
  member.phase = Phase::finalized;
  member.state = strikes("finalize", &member) ? ncclSystemError : ncclSuccess;
}

std::string name_in([[maybe_unused]] const ncclConfig_t& config) {
#if NCCL_VERSION_CODE >= 22703
  if (config.commName != nullptr) return config.commName;
#endif
  return "";
}

void end(Member& member, const std::string& how) {
  if (name_in(member.config) != member.name)
    violation(0, "a commName that did not outlive its communicator");
  member.phase = Phase::gone;
  member.launch = nullptr;
  member.wire.reset();
  state().endings.push_back(how + ' ' + member.name);
}

}  // namespace

std::shared_ptr<Member> member_of(ncclComm_t handle, const char* call) {
  const auto found = state().members.find(handle);
  if (found != state().members.end() && found->second->phase != Phase::gone) return found->second;
  return violation(nullptr, std::string(call) + " on a communicator that is not alive");
}

}  // namespace weft::nccl_double

using namespace weft::nccl_double;

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
ncclResult_t ncclGetVersion(int* code) {
  *code = version();
  return ncclSuccess;
}

const char* ncclGetErrorString(ncclResult_t result) {
  if (result == ncclSystemError) return "unhandled system error";
  return result == ncclRemoteError ? "remote process exited or there was a network error"
                                   : "invalid usage";
}

const char* ncclGetLastError(ncclComm_t /*comm*/) {
  const Lock lock(state().mutex);
  thread_local std::string last;
  last = state().violations.empty() ? "" : state().violations.back();
  return last.c_str();
}

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  const Lock lock(state().mutex);
  static int count = 0;
  uncached_names();
  if (strikes("id")) return ncclSystemError;
  *id = {};
  (std::string(id_prefix) + std::to_string(::getpid()) + '-' + std::to_string(++count))
      .copy(id->internal, sizeof id->internal - 1);
  return ncclSuccess;
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t* comm, int size, ncclUniqueId id, int rank,
                                    ncclConfig_t* config) {
  const Lock lock(state().mutex);
  uncached_names();
  if (const ncclResult_t status = check_config(config); status != ncclSuccess) return status;
  if (current_device() < 0)
    return violation(ncclInvalidUsage, "an init before a device was selected");
  if (is_in_group()) return violation(ncclInvalidUsage, "an init inside a group");
  if (rank < 0 || rank >= size)
    return violation(ncclInvalidArgument, "a rank outside the communicator");

  const auto member = std::make_shared<Member>();
  member->id.assign(id.internal, ::strnlen(id.internal, sizeof id.internal));
  member->rank = rank;
  member->size = size;
  member->device = current_device();
  member->config = *config;
  member->name = name_in(*config);
  if (!member->id.starts_with(id_prefix))
    return violation(ncclInvalidArgument, "an id that is not from ncclGetUniqueId");
  for (const auto& [handle, other] : state().members) {
    if (other->id == member->id)
      return violation(ncclInvalidUsage, "an id used for a second communicator");
    if (other->phase == Phase::connecting) return violation(ncclInvalidUsage, "two inits at once");
  }
  if (strikes("init", member.get())) return ncclUnhandledCudaError;
  member->wire = std::make_unique<Wire>(member->id, rank, size);
  if (!member->wire->is_listening())
    return violation(ncclInvalidUsage, "two processes with one rank");

  const Json greeting{{"size", size},
                      {"gpu", uuid_of(member->device) + variable("NCCL_HOSTID")},
                      {"settings", settings_seen(*config)}};
  for (int peer = 0;
       peer < size && !strikes("stall", member.get()) && !strikes("connect", member.get());
       ++peer) {
    member->wire->post(peer, Lane::hello, greeting.dump());
  }
  *comm = reinterpret_cast<ncclComm_t>(member.get());
  state().members[*comm] = member;
  start_progress_thread();
  return ncclInProgress;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t* result) {
  const Lock lock(state().mutex);
  const auto member = member_of(comm, "ncclCommGetAsyncError");
  if (!member) return ncclInvalidArgument;
  // Never ready at the first poll, so that a caller has to loop.
  if (member->state == ncclInProgress && ++member->polls > 1) {
    if (member->phase == Phase::connecting) poll_init(*member);
    if (member->phase == Phase::finalizing) poll_finalize(*member);
    if (const auto launch = member->launch) launch();
  }
  *result = member->state;
  return ncclSuccess;
}

ncclResult_t ncclCommFinalize(ncclComm_t comm) {
  const Lock lock(state().mutex);
  if (comm == nullptr) return ncclSuccess;
  const auto member = member_of(comm, "ncclCommFinalize");
  if (!member) return ncclInvalidArgument;
  if (member->phase != Phase::ready || member->state == ncclInProgress) {
    return violation(ncclInvalidArgument,
                     "ncclCommFinalize twice, or before the communicator is ready");
  }
  if (member->state != ncclSuccess) return member->state;
  if (member->unfinished > 0)
    return violation(ncclInvalidUsage, "ncclCommFinalize before the work has drained");
  member->phase = Phase::finalizing;
  member->polls = 0;
  for (int peer = 0; peer < member->size; ++peer) member->wire->post(peer, Lane::farewell, "");
  return member->state = ncclInProgress;
}

ncclResult_t ncclCommDestroy(ncclComm_t comm) {
  const Lock lock(state().mutex);
  if (comm == nullptr) return ncclSuccess;
  const auto member = member_of(comm, "ncclCommDestroy");
  if (!member) return ncclInvalidArgument;
  if (member->phase != Phase::finalized)
    return violation(ncclInvalidUsage, "ncclCommDestroy before finalizing has ended");
  end(*member, "destroyed");
  return ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t comm) {
  Lock lock(state().mutex);
  if (comm == nullptr) return ncclSuccess;
  const auto member = member_of(comm, "ncclCommAbort");
  if (!member) return ncclInvalidArgument;
  end(*member, "aborted");
  wait_for_device(lock, "ncclCommAbort");  // as it frees its memory
  return ncclSuccess;
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
