#pragma once

#include <nccl.h>

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "nccl/double/wire.hpp"

namespace weft::nccl_double {

/// For each stream, how many of its steps are known to come before.
using Clock = std::map<std::uint64_t, std::uint64_t>;

/// Something on a stream. Returns whether it is complete.
using Step = std::function<bool()>;

struct StreamState {
  std::uint64_t id = 0;
  std::deque<Step> steps;
  std::uint64_t finished = 0;
  Clock clock;
  bool is_advancing = false;
};

/// A place in a stream.
struct Mark {
  std::shared_ptr<StreamState> stream;
  Clock clock;

  [[nodiscard]] std::uint64_t steps() const { return clock.at(stream->id); }
  [[nodiscard]] bool is_passed() const { return !stream || stream->finished >= steps(); }
};

struct Member {
  enum class Phase { connecting, ready, finalizing, finalized, gone };

  std::string id;
  int rank = 0;
  int size = 1;
  int device = 0;
  ncclConfig_t config{};
  std::string name;
  std::string algorithms;  ///< NCCL_ALGO, as it stood at the end of its init.
  std::unique_ptr<Wire> wire;

  Phase phase = Phase::connecting;
  ncclResult_t state = ncclInProgress;
  int polls = 0;
  std::function<void()> launch;  ///< Puts a group's work on its stream, at a later poll.
  int unfinished = 0;            ///< Operations.
  std::set<std::pair<int, bool>> connected;  ///< A peer, and whether it is for sends.
};

/// Everything, behind one lock.
struct State {
  std::recursive_mutex mutex;
  std::map<const void*, std::shared_ptr<StreamState>> streams;
  std::map<const void*, std::shared_ptr<Member>> members;
  std::map<std::uintptr_t, std::size_t> allocations;
  std::vector<Mark> last_launch;  ///< On each of its streams.
  bool gpu_has_failed = false;
  std::vector<std::string> violations;
  std::vector<std::string> endings;
};

State& state();
using Lock = std::unique_lock<std::recursive_mutex>;

std::string variable(const char* name);

/// Records it, and returns `code`.
template <class Code>
Code violation(Code code, const std::string& rule) {
  state().violations.push_back(rule);
  return code;
}

/// Whether NCCL_DOUBLE_FAULT asks for this fault here.
bool strikes(const std::string& fault, const Member* member = nullptr);

/// This thread's, or -1.
int current_device();
std::string uuid_of(int device);

/// Null if the handle is not that of a stream.
std::shared_ptr<StreamState> stream_of(cudaStream_t handle);
Mark add_step(const std::shared_ptr<StreamState>& stream, Step step);
bool is_device_memory(const void* start, std::size_t bytes);

/// Runs all streams to their ends. Where that would never happen, it is a violation.
void wait_for_device(Lock& lock, const std::string& call);

/// Moves work forward in the background once a peer is waiting for it.
void start_progress_thread();

/// Null, with a violation, unless the handle is that of a live communicator.
std::shared_ptr<Member> member_of(ncclComm_t handle, const char* call);

/// Whether this thread is between ncclGroupStart and ncclGroupEnd.
bool is_in_group();

/// Makes Kokkos's host kernels and copies behave as if they ran on the default stream, and its
/// Views count as device memory.
void attach_to_kokkos();

}  // namespace weft::nccl_double
