#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "weft/comm/detail/calls/transport.hpp"
#include "weft/comm/detail/nccl/calls.hpp"
#include "weft/comm/detail/nccl/channel.hpp"
#include "weft/comm/detail/nccl/streams.hpp"
#include "weft/comm/detail/watchdog.hpp"

namespace weft::detail {

/// The one queue for all of a process's NCCL work. Communicators that run in different
/// orders on different ranks can deadlock, so each operation waits for the one before, whatever
/// their streams. Its own thread notices what has finished or failed while the host is elsewhere,
/// as in a fence.
class NcclQueue {
 public:
  /// Operations are numbered from 1 as they are launched.
  using Ticket = std::uint64_t;

  /// `idle` is called while the host waits. `device` is this thread's.
  NcclQueue(int device, std::shared_ptr<Watchdog> watchdog, std::function<void()> idle);
  NcclQueue(const NcclQueue&) = delete;
  NcclQueue& operator=(const NcclQueue&) = delete;
  ~NcclQueue();

  /// Calls ncclCommInitRankConfig; `poll` then tells how it goes.
  ncclResult_t open(const std::shared_ptr<Channel>& channel, const ncclUniqueId& id,
                    ncclConfig_t& config);
  ncclResult_t poll(const Channel& channel);

  /// Puts an operation on `stream`: a collective, or the sides of a transfer. It first connects the
  /// channels that are new.
  void run(std::span<ChannelCall> calls, cudaStream_t stream);

  /// Puts it on the queue's own stream, after what `stream` now holds. A lone send or receive is
  /// held back for those that may follow it.
  Ticket start(std::span<ChannelCall> calls, cudaStream_t stream);

  [[nodiscard]] bool holds_transfers() const { return !held_.empty(); }
  void flush();
  void make_wait(cudaStream_t stream, Ticket ticket);
  bool has_finished(Ticket ticket);

  /// Aborts everything unless the operation finishes in a moment. Freeing a View waits for the GPU,
  /// so an operation that never ends would stop an exception on its way.
  void abandon(Ticket ticket) noexcept;

  /// Drains the queue, then finalizes and destroys the communicator. Collective over its ranks.
  /// An operation that fails as it drains ends the job; any other failure is a warning.
  void close(Channel& channel) noexcept;
  void close_all() noexcept;

  /// For a communicator that never got ready.
  void discard(Channel& channel) noexcept;

  /// Ends every communicator. Later operations throw.
  void abort() noexcept;

  /// Ends the thread, and frees what CUDA holds. Call it before Kokkos stops.
  void stop() noexcept;

 private:
  using Lock = std::unique_lock<std::mutex>;

  struct Launch {
    cudaEvent_t finished;
    const char* operation;
    std::shared_ptr<Channel> channel;
  };

  void launch(Lock& lock, std::span<ChannelCall> calls, cudaStream_t stream);
  void connect(Lock& lock, const ChannelCall& first_use);
  [[nodiscard]] std::vector<ChannelCall> handshakes_for(std::span<const ChannelCall> calls) const;
  void enqueue(Lock& lock, std::span<const ChannelCall> calls, const char* operation,
               cudaStream_t stream);
  void launch_held(Lock& lock);
  void join(cudaStream_t stream, Ticket ticket);
  void await_ready(Lock& lock, const Channel& channel, const char* operation, ncclResult_t status);
  void await_drained(Lock& lock);
  void pause(Lock& lock, int round);
  void retire();
  [[nodiscard]] std::string failure_in_flight() const;
  [[noreturn]] void give_up(const std::string& reason);
  void abort_locked() noexcept;
  void require_alive() const;
  void monitor();

  int device_;
  std::shared_ptr<Watchdog> watchdog_;
  std::function<void()> idle_;
  std::mutex mutex_;  // held for every NCCL call, since a communicator takes one thread at a time
  std::vector<std::shared_ptr<Channel>> channels_;
  std::vector<ChannelCall> held_;
  std::deque<Launch> in_flight_;
  Ticket retired_ = 0;
  std::vector<cudaEvent_t> spare_events_;
  cudaStream_t own_stream_ = nullptr;
  SideStreams sides_;
  std::vector<NcclWork> work_;  // kept, so that a launch allocates nothing
  void* scratch_ = nullptr;
  std::string end_;  // why no more can run
  bool stopping_ = false;
  std::condition_variable wake_;
  std::thread thread_;
};

}  // namespace weft::detail
