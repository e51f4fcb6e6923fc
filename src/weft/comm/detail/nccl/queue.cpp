#include "weft/comm/detail/nccl/queue.hpp"

#include <algorithm>
#include <utility>

#include "weft/comm/detail/nccl/copies.hpp"
#include "weft/core/detail/log.hpp"

namespace weft::detail {
namespace {

constexpr std::chrono::milliseconds monitor_period(100);

// The main thread gets this many periods to meet a failure itself, and throw.
constexpr int failure_grace = 10;

// Asking CUDA costs time, so a launch looks for events to reuse only behind this many others.
constexpr std::size_t retire_behind = 64;

constexpr std::size_t scratch_bytes = 2;  // one to send, and one to receive

}  // namespace

NcclQueue::NcclQueue(int device, std::shared_ptr<Watchdog> watchdog, std::function<void()> idle)
    : device_(device),
      watchdog_(std::move(watchdog)),
      idle_(std::move(idle)),
      own_stream_(new_stream()) {
  check_cuda(cudaMalloc(&scratch_, scratch_bytes), "cudaMalloc");
  check_cuda(cudaMemsetAsync(scratch_, 0, scratch_bytes, own_stream_), "cudaMemsetAsync");
  check_cuda(cudaStreamSynchronize(own_stream_), "cudaStreamSynchronize");
  thread_ = std::thread(&NcclQueue::monitor, this);
}

NcclQueue::~NcclQueue() {
  stop();
}

ncclResult_t NcclQueue::open(const std::shared_ptr<Channel>& channel, const ncclUniqueId& id,
                             ncclConfig_t& config) {
  const Lock lock(mutex_);
  if (!end_.empty()) return ncclInvalidUsage;
  std::erase_if(channels_, [](const auto& old) { return old->comm == nullptr; });
  channels_.push_back(channel);
  return ncclCommInitRankConfig(&channel->comm, channel->size, id, channel->rank, &config);
}

ncclResult_t NcclQueue::poll(const Channel& channel) {
  const Lock lock(mutex_);
  return state_of(channel.comm);
}

void NcclQueue::run(std::span<ChannelCall> calls, cudaStream_t stream) {
  Lock lock(mutex_);
  launch_held(lock);
  launch(lock, calls, stream);
  if (calls.front().call.operation == Operation::barrier) await_drained(lock);
}

NcclQueue::Ticket NcclQueue::start(std::span<ChannelCall> calls, cudaStream_t stream) {
  Lock lock(mutex_);
  require_alive();
  const Operation operation = calls.front().call.operation;
  if (!is_point_to_point(operation)) launch_held(lock);
  sides_.order_after(own_stream_, stream);
  held_.insert(held_.end(), calls.begin(), calls.end());
  const Ticket ticket = retired_ + in_flight_.size() + 1;
  if (operation != Operation::send && operation != Operation::receive) launch_held(lock);
  return ticket;
}

void NcclQueue::flush() {
  if (held_.empty()) return;  // only the main thread touches it
  Lock lock(mutex_);
  launch_held(lock);
}

void NcclQueue::make_wait(cudaStream_t stream, Ticket ticket) {
  Lock lock(mutex_);
  require_alive();
  launch_held(lock);
  join(stream, ticket);
}

bool NcclQueue::has_finished(Ticket ticket) {
  Lock lock(mutex_);
  require_alive();
  launch_held(lock);
  retire();
  if (const std::string failure = failure_in_flight(); !failure.empty()) give_up(failure);
  if (ticket <= retired_) return true;
  idle_();
  return false;
}

void NcclQueue::abandon(Ticket ticket) noexcept {
  const auto deadline = std::chrono::steady_clock::now() + failure_grace * monitor_period / 2;
  try {
    while (held_.empty() && std::chrono::steady_clock::now() < deadline) {
      if (has_finished(ticket)) return;
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the first error is on its way
  }
  abort();
}

void NcclQueue::close(Channel& channel) noexcept try {
  Lock lock(mutex_);
  if (channel.comm == nullptr) return;
  const Watchdog::Watch watch(*watchdog_, "closing", channel.group);
  try {
    launch_held(lock);
    await_drained(lock);
  } catch (const Error& error) {
    // A destructor cannot throw, and the program must not go on with what the operation left.
    watchdog_->end_job(error.what());
  }
  await_ready(lock, channel, "closing", ncclCommFinalize(channel.comm));
  const ncclResult_t status = ncclCommDestroy(std::exchange(channel.comm, nullptr));
  if (is_failure(status)) give_up(nccl_failure(status, "closing", channel.group));
} catch (const std::exception& error) {
  log_message(Message::Kind::warning, error.what());
}

void NcclQueue::close_all() noexcept {
  for (const auto& channel : std::vector(channels_)) close(*channel);
}

void NcclQueue::discard(Channel& channel) noexcept {
  const Lock lock(mutex_);
  ncclCommAbort(std::exchange(channel.comm, nullptr));
}

void NcclQueue::abort() noexcept {
  const Lock lock(mutex_);
  if (end_.empty()) end_ = "NCCL has been shut down; start the job again";
  abort_locked();
}

void NcclQueue::stop() noexcept {
  if (!thread_.joinable()) return;
  abort();
  {
    const Lock lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_one();
  thread_.join();
  idle_ = nullptr;
  for (cudaEvent_t event : spare_events_) cudaEventDestroy(event);
  sides_.destroy();
  cudaStreamDestroy(own_stream_);
  cudaFree(scratch_);
}

void NcclQueue::launch(Lock& lock, std::span<ChannelCall> calls, cudaStream_t stream) {
  require_alive();
  // NCCL runs a kernel for each communicator, and before 2.26 in the order of the calls.
  const auto order = [](const ChannelCall& one) -> const auto& {
    return one.channel->order;
  };
  if (!std::ranges::is_sorted(calls, {}, order)) std::ranges::stable_sort(calls, {}, order);
  for (const ChannelCall& call : calls) connect(lock, call);
  const char* const operation = name_of(calls.front().call.operation);
  if (in_flight_.size() >= retire_behind) retire();
  if (spare_events_.empty()) spare_events_.push_back(new_event());
  join(stream, retired_ + in_flight_.size());
  if (const std::vector<ChannelCall> handshakes = handshakes_for(calls); !handshakes.empty())
    enqueue(lock, handshakes, operation, stream);
  enqueue(lock, calls, operation, stream);

  check_cuda(cudaEventRecord(spare_events_.back(), stream), "cudaEventRecord");
  in_flight_.push_back({spare_events_.back(), operation, calls.front().channel});
  spare_events_.pop_back();
  if (in_flight_.size() == 1) watchdog_->watch_device(operation, &calls.front().channel->group);
}

void NcclQueue::connect(Lock& lock, const ChannelCall& first_use) {
  if (!first_use.channel->connect) return;
  lock.unlock();
  try {
    first_use.channel->connect(first_use.channel);
  } catch (const Error& error) {
    lock.lock();
    // The other transfers of a batch have been promised to their peers.
    if (is_point_to_point(first_use.call.operation)) give_up(error.what());
    throw;
  }
  lock.lock();
  first_use.channel->connect = nullptr;
}

// NCCL connects all that a group newly needs with a peer in one handshake, which fails unless the
// peer's group needs the same. So two ranks first swap a byte, and may then batch as they like.
std::vector<ChannelCall> NcclQueue::handshakes_for(std::span<const ChannelCall> calls) const {
  auto* const bytes = static_cast<std::byte*>(scratch_);
  std::vector<ChannelCall> handshakes;
  for (const auto& [channel, call] : calls) {
    for (const int peer : {call.target, call.source}) {
      if (peer < 0 || peer == channel->rank || !channel->connected.insert(peer).second) continue;
      handshakes.push_back({channel,
                            {.operation = Operation::send_receive,
                             .sent = {bytes, 1},
                             .received = {bytes + 1, 1},
                             .target = peer,
                             .source = peer}});
    }
  }
  return handshakes;
}

// Each communicator of a batch has a stream of its own, as its peers may come in any order.
void NcclQueue::enqueue(Lock& lock, std::span<const ChannelCall> calls, const char* operation,
                        cudaStream_t stream) {
  work_.clear();
  try {
    for (auto begin = calls.begin(), end = begin; begin != calls.end(); begin = end) {
      const Channel& channel = *begin->channel;
      while (end != calls.end() && end->channel == begin->channel) ++end;
      if (channel.size == 1) {
        copy_to_self({begin, end}, stream);
        continue;
      }
      if (const Operation kind = begin->call.operation;
          kind == Operation::all_to_all || kind == Operation::all_to_all_v) {
        copy_own_part(*begin, stream);
      }
      cudaStream_t on = work_.empty() ? stream : sides_.fork(stream);
      for (; begin != end; ++begin)
        work_.push_back({begin->call, channel.comm, channel.rank, channel.size, on, scratch_});
    }
  } catch (const Error& error) {
    give_up(error.what());
  }
  const ncclResult_t status = issue_as_group(work_);
  // Until the communicators are ready again, the work is not on the streams.
  for (const ChannelCall& queued : calls) {
    if (queued.channel->size > 1) await_ready(lock, *queued.channel, operation, status);
  }
  sides_.join(stream);
}

void NcclQueue::launch_held(Lock& lock) {
  if (held_.empty()) return;
  std::vector<ChannelCall> calls = std::exchange(held_, {});
  const Watchdog::Watch watch(*watchdog_, name_of(calls.front().call.operation),
                              calls.front().channel->group);
  launch(lock, calls, own_stream_);
}

void NcclQueue::join(cudaStream_t stream, Ticket ticket) {
  if (ticket > retired_) wait_for(stream, in_flight_.at(ticket - retired_ - 1).finished);
}

void NcclQueue::await_ready(Lock& lock, const Channel& channel, const char* operation,
                            ncclResult_t status) {
  for (int round = 0; !is_failure(status) && (status = state_of(channel.comm)) == ncclInProgress;
       ++round) {
    pause(lock, round);
  }
  if (is_failure(status)) give_up(nccl_failure(status, operation, channel.group));
}

// Not cudaStreamSynchronize, which never returns once an operation has failed.
void NcclQueue::await_drained(Lock& lock) {
  for (int round = 0; retire(), !in_flight_.empty(); ++round) {
    if (const std::string failure = failure_in_flight(); !failure.empty()) give_up(failure);
    pause(lock, round);
  }
}

void NcclQueue::pause(Lock& lock, int round) {
  constexpr int eager_rounds = 2000;
  lock.unlock();
  idle_();
  if (round < eager_rounds) {
    std::this_thread::yield();
  } else {
    std::this_thread::sleep_for(std::chrono::microseconds(100));
  }
  lock.lock();
}

void NcclQueue::retire() {
  while (!in_flight_.empty()) {
    const cudaError_t status = cudaEventQuery(in_flight_.front().finished);
    if (status == cudaErrorNotReady) return;
    if (status != cudaSuccess) {
      fail(Error::Kind::io,
           "the GPU failed in or before {} on group '{}': {}; try compute-sanitizer, and check "
           "nvidia-smi",
           in_flight_.front().operation, in_flight_.front().channel->group,
           cudaGetErrorString(status));
    }
    const Launch* const next = in_flight_.size() > 1 ? &in_flight_[1] : nullptr;
    watchdog_->watch_device(next != nullptr ? next->operation : nullptr,
                            next != nullptr ? &next->channel->group : nullptr);
    spare_events_.push_back(in_flight_.front().finished);
    in_flight_.pop_front();
    ++retired_;
  }
}

std::string NcclQueue::failure_in_flight() const {
  if (in_flight_.empty()) return "";
  const Launch& oldest = in_flight_.front();
  for (const auto& channel : channels_) {
    if (channel->comm == nullptr || channel->connect) continue;
    const ncclResult_t state = state_of(channel->comm);
    if (is_failure(state)) return nccl_failure(state, oldest.operation, channel->group);
  }
  return "";
}

// All communicators go, since their work stands in one line behind what failed.
void NcclQueue::give_up(const std::string& reason) {
  end_ = reason;
  abort_locked();
  throw Error(Error::Kind::io, reason);
}

void NcclQueue::abort_locked() noexcept {
  {
    // All at once: an abort waits for the GPU, and so for the kernels of the other communicators.
    std::vector<std::jthread> aborts;
    for (const auto& channel : channels_) {
      if (channel->comm == nullptr) continue;
      aborts.emplace_back([this, comm = std::exchange(channel->comm, nullptr)] {
        cudaSetDevice(device_);
        ncclCommAbort(comm);
      });
    }
  }
  watchdog_->watch_device(nullptr, nullptr);
  for (const Launch& launch : in_flight_) cudaEventDestroy(launch.finished);
  in_flight_.clear();
  held_.clear();
  channels_.clear();
}

void NcclQueue::require_alive() const {
  if (!end_.empty()) throw Error(Error::Kind::io, end_);
}

void NcclQueue::monitor() {
  cudaSetDevice(device_);
  Lock lock(mutex_);
  for (int failed_rounds = 0;
       !wake_.wait_for(lock, monitor_period, [this] { return stopping_; });) {
    std::string failure;
    try {
      retire();
      failure = failure_in_flight();
    } catch (const Error& error) {
      failure = error.what();
    }
    failed_rounds = failure.empty() ? 0 : failed_rounds + 1;
    if (failed_rounds <= failure_grace) continue;
    lock.unlock();
    watchdog_->end_job(failure);
  }
}

}  // namespace weft::detail
