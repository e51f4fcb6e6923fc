#include "runtime/exits.hpp"

#include <fmt/core.h>
#include <mpi.h>

#include <array>
#include <chrono>
#include <cstdlib>
#include <future>
#include <map>
#include <sstream>
#include <thread>

#include "weft/core/messages.hpp"

namespace weft::python {
namespace {

constexpr std::chrono::milliseconds exit_patience(2000);
constexpr std::chrono::milliseconds watch_interval(500);

struct ExitWatch {
  MPI_Comm job = MPI_COMM_NULL;
  std::atomic<Group*> awaited = nullptr;
  std::promise<void> stop;
  std::thread thread;
  std::array<std::int64_t, 2> reasons{};  // the largest, and the least negated
  std::vector<std::string> notices;       // that this rank has sent
};

// Never destroyed: after a failure its thread and its transfers go on until the process ends.
ExitWatch& exit_watch() {
  static ExitWatch& watch = *new ExitWatch;
  return watch;
}

struct Notice {
  int sender = 0;
  std::int64_t calls = 0;
  std::string where;
};

void receive_notices(std::map<std::int64_t, Notice>& by_group) {
  while (true) {
    int has_come = 0;
    int size = 0;
    MPI_Status status;
    MPI_Iprobe(MPI_ANY_SOURCE, 0, exit_watch().job, &has_come, &status);
    if (has_come == 0) return;
    MPI_Get_count(&status, MPI_CHAR, &size);
    std::string text(static_cast<std::size_t>(size), '\0');
    MPI_Recv(text.data(), size, MPI_CHAR, status.MPI_SOURCE, 0, exit_watch().job, &status);
    std::istringstream in(text);
    std::int64_t group = 0;
    in >> group;
    Notice& notice = by_group[group];
    notice.sender = status.MPI_SOURCE;
    std::getline(in >> notice.calls, notice.where, '\0');
  }
}

void watch_for_exits(const std::future<void>& stop) {
  std::map<std::int64_t, Notice> notices;
  std::pair<const Group*, std::int64_t> before;
  while (stop.wait_for(watch_interval) == std::future_status::timeout) {
    receive_notices(notices);
    const Group* const group = exit_watch().awaited;
    const std::pair now(group, group != nullptr ? group->calls.load() : 0);
    if (std::exchange(before, now) != now || group == nullptr) continue;
    const auto notice = notices.find(group->id);
    if (notice == notices.end() || notice->second.calls >= now.second) continue;
    send_message({Message::Kind::error,
                  fmt::format("rank {} has exited, but others wait for it on group '{}'; make the "
                              "same calls on all ranks{}",
                              notice->second.sender, group->name, notice->second.where)});
    abort_job(EXIT_FAILURE);
  }
}

void send_notices(const std::string& where) {
  ExitWatch& watch = exit_watch();
  watch.notices.reserve(all_groups().size());
  for (const Group* group : all_groups()) {
    if (group->job_ranks.size() == 1) continue;
    const auto next = (static_cast<std::size_t>(group->rank) + 1) % group->job_ranks.size();
    const std::string& text = watch.notices.emplace_back(
        fmt::format("{} {}\n{:.2000}", group->id, group->calls.load(), where));
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Isend(text.data(), static_cast<int>(text.size()), MPI_CHAR,
              static_cast<int>(group->job_ranks[next]), 0, watch.job, &request);
    MPI_Request_free(&request);
  }
}

bool completes_by(MPI_Request& request, std::chrono::steady_clock::time_point deadline) {
  for (int done = 0; std::chrono::steady_clock::now() < deadline;) {
    MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    if (done != 0) return true;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return false;
}

int on_finalize(MPI_Comm /*self*/, int /*key*/, void* /*value*/, void* /*extra*/) {
  stop_watching_exits();
  return MPI_SUCCESS;
}

}  // namespace

void start_watching_exits() {
  ExitWatch& watch = exit_watch();
  MPI_Comm_dup(MPI_COMM_WORLD, &watch.job);
  MPI_Comm_set_errhandler(watch.job, MPI_ERRORS_ARE_FATAL);
  int key = 0;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_finalize, &key, nullptr);
  MPI_Comm_set_attr(MPI_COMM_SELF, key, nullptr);
  int level = 0;
  int ranks = 0;
  MPI_Query_thread(&level);
  MPI_Comm_size(watch.job, &ranks);
  if (level == MPI_THREAD_MULTIPLE && ranks > 1)
    watch.thread = std::thread(watch_for_exits, watch.stop.get_future());
}

void stop_watching_exits() {
  ExitWatch& watch = exit_watch();
  if (!watches_exits()) return;
  watch.stop.set_value();
  if (watch.thread.joinable()) watch.thread.join();
  std::map<std::int64_t, Notice> unread;
  receive_notices(unread);
  MPI_Comm_free(&watch.job);
}

bool watches_exits() {
  return exit_watch().job != MPI_COMM_NULL;
}

Group* set_awaited_group(Group* group) {
  return exit_watch().awaited.exchange(group);
}

Exits leave(std::uint32_t reason, const std::string& where) {
  auto& reasons = exit_watch().reasons;
  reasons = {reason, -std::int64_t{reason}};
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Iallreduce(MPI_IN_PLACE, reasons.data(), 2, MPI_INT64_T, MPI_MAX, exit_watch().job, &request);
  if (!completes_by(request, std::chrono::steady_clock::now() + exit_patience)) {
    if (reason != 0) return Exits::alone;
    send_notices(where);
    completes_by(request, std::chrono::steady_clock::time_point::max());
  }
  return reasons[0] == -reasons[1] ? Exits::alike : Exits::different;
}

void abort_job(int status) {
  MPI_Abort(MPI_COMM_WORLD, status);
  std::_Exit(status);
}

}  // namespace weft::python
