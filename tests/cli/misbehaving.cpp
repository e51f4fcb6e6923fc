// A program whose last rank misbehaves as its argument says, while the others work on.

#include <mpi.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <thread>

#include "weft/comm/collectives.hpp"
#include "weft/core/messages.hpp"
#include "weft/mesh/mesh.hpp"

namespace {

void leak_views() {
  // Several, since a stale pointer on the stack may hide one.
  for (int count = 0; count < 20; ++count) static_cast<void>(new weft::Vector<float>());
}

void misbehave(const std::string& deed) {
  if (deed == "throw") throw std::runtime_error("the input is rotten");
  if (deed == "leak") leak_views();
  if (deed == "exit") std::exit(3);
  if (deed == "freeze") std::raise(SIGSTOP);
  if (deed != "die") return;
  ::sleep(2);  // by when the others are waiting
  std::raise(SIGKILL);
}

void work(const weft::Runtime& runtime, const std::string& deed, const std::string& style) {
  const weft::Mesh mesh(runtime, {{"dp", weft::rest}});
  const weft::Communicator& group = mesh["dp"];
  const bool is_last = group.rank() == group.size() - 1;
  const weft::Space space;
  const weft::Vector<float> values("values", 8);
  if (style != "unconnected") weft::barrier(space, group);  // NCCL connects at the first use
  weft::Request unanswered;
  if (style == "receiving") {
    // NCCL connects two ranks at their first transfer, and waits for both.
    const weft::Vector<float> awaited("awaited", 8);
    if (group.rank() == 0) weft::send(space, group, values, group.size() - 1);
    if (is_last) weft::receive(space, group, awaited, 0);
    if (is_last) unanswered = weft::start_receive(space, group, awaited, 0);
    group.barrier();
  }
  if (is_last) misbehave(deed);
  if (deed == "let go")
    return weft::all_reduce(space, group.duplicate("brief"), values, values, weft::Reduction::sum);

  if (deed == "send too little") {
    if (is_last) weft::send(space, group, weft::Vector<float>("fewer", 5), 0);
    if (group.rank() == 0) weft::receive(space, group, values, group.size() - 1);
  }
  weft::Request request =
      weft::start_all_reduce(space, group, values, values, weft::Reduction::sum);
  while (style == "poll" && !request.done()) {
  }
  request.wait();
  Kokkos::deep_copy(Kokkos::create_mirror(values), values);
}

int run(int argc, char** argv, const std::string& deed, const std::string& style) {
  weft::Runtime runtime(argc, argv, {.catch_stop_signals = false});
  if (style == "sink" || style == "stuck sink") {
    weft::set_message_sink([style](const weft::Message& message) {
      std::fputs(("logged: " + std::string(message.text) + '\n').c_str(), stderr);
      if (style == "stuck sink") std::this_thread::sleep_for(std::chrono::hours(1));
    });
  }
  try {
    if (deed != "stay outside") {
      work(runtime, deed, style);
    } else if (weft::Mesh::of_layout(runtime.world(), weft::Layout({{"dp", 1}}, 1)).is_member()) {
      ::sleep(4);
    }
    return EXIT_SUCCESS;
  } catch (const std::exception& error) {
    if (style == "unwind") throw;
    runtime.report_failure(error);
    return EXIT_FAILURE;
  }
}

/// Starts both libraries itself, and uses them again after Weft has gone.
int host(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  Kokkos::initialize(argc, argv);
  int successes = run(argc, argv, "", "") == EXIT_SUCCESS && Kokkos::is_initialized() ? 1 : 0;
  MPI_Allreduce(MPI_IN_PLACE, &successes, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  std::printf("%d ranks went on\n", successes);
  Kokkos::finalize();
  return MPI_Finalize();
}

int finalize_early(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  const weft::Runtime runtime(argc, argv, {.timeout = std::chrono::seconds::max()});
  if (runtime.world().rank() == 0) ::sleep(1);  // the others' wait is within that limit
  work(runtime, "", "");
  return MPI_Finalize();
}

/// Every rank gets SIGUSR1, as before a time limit, and then they add up their numbers.
int sum_after_signals(int argc, char** argv) {
  const weft::Runtime runtime(argc, argv);
  const int ranks = runtime.world().size();
  int wrong = 0;
  for (int round = 0; round < 100; ++round) {
    std::raise(SIGUSR1);
    int sum = runtime.world().rank() + 1;
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    wrong += sum != ranks * (ranks + 1) / 2 ? 1 : 0;
  }
  std::printf("%d of 100 sums were wrong\n", wrong);
  return wrong == 0 && runtime.stop_requested() ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    const std::string deed = argc > 1 ? argv[1] : "";
    if (deed == "finalize early") return finalize_early(argc, argv);
    if (deed == "sum after signals") return sum_after_signals(argc, argv);
    return deed == "host" ? host(argc, argv) : run(argc, argv, deed, argc > 2 ? argv[2] : "");
  } catch (const std::exception& error) {
    std::fprintf(stderr, "unwound: %s\n", error.what());
    return EXIT_FAILURE;
  }
}
