#include "bench/collectives.hpp"

#include <algorithm>
#include <chrono>
#include <functional>
#include <vector>

#include "bench/measuring.hpp"
#include "weft/comm/collectives.hpp"
#include "weft/comm/mpi.hpp"

namespace weft::app {
namespace {

using Work = std::function<void()>;

/// Small whole numbers, so that every sum is exact, in BFloat16 too.
struct Pattern {
  Collective collective;
  int rank;
  int ranks;
  std::int64_t part;

  static constexpr int summed_ranks = 16;

  [[nodiscard]] KOKKOS_FUNCTION bool sums() const {
    return collective == Collective::all_reduce || collective == Collective::reduce ||
           collective == Collective::reduce_scatter;
  }

  [[nodiscard]] KOKKOS_FUNCTION float sent(std::int64_t source, std::int64_t at) const {
    return sums() && source >= summed_ranks ? 0.0F : static_cast<float>((source + at) % 13 + 1);
  }

  [[nodiscard]] KOKKOS_FUNCTION float expected(std::int64_t at) const {
    if (collective == Collective::all_gather) return sent(at / part, at % part);
    if (collective == Collective::all_to_all) return sent(at / part, rank * part + at % part);
    if (collective == Collective::send_receive) return sent((rank + ranks - 1) % ranks, at);
    if (collective == Collective::broadcast) return sent(0, at);
    if (collective == Collective::reduce && rank != 0) return 0;
    float sum = 0;
    for (int source = 0; source < ranks && source < summed_ranks; ++source) {
      sum += sent(source, collective == Collective::reduce_scatter ? rank * part + at : at);
    }
    return sum;
  }
};

template <class T>
void fill(const Vector<T>& sent, const Pattern& pattern) {
  Kokkos::parallel_for(
      "weft::bench::fill", Range(0, static_cast<std::int64_t>(sent.size())),
      KOKKOS_LAMBDA(std::int64_t at) { sent(at) = T(pattern.sent(pattern.rank, at)); });
}

template <class T>
std::int64_t count_wrong(const Vector<T>& received, const Pattern& pattern) {
  std::int64_t wrong = 0;
  Kokkos::parallel_reduce(
      "weft::bench::check", Range(0, static_cast<std::int64_t>(received.size())),
      KOKKOS_LAMBDA(std::int64_t at, std::int64_t & sum) {
        sum += static_cast<float>(received(at)) != pattern.expected(at) ? 1 : 0;
      },
      wrong);
  return wrong;
}

template <class T>
Work weft_call(const Space& space, const Communicator& group, Collective collective,
               const Vector<T>& sent, const Vector<T>& received) {
  const int next = (group.rank() + 1) % group.size();
  const int previous = (group.rank() + group.size() - 1) % group.size();
  switch (collective) {
    case Collective::all_reduce:
      return [&] { all_reduce(space, group, sent, received, Reduction::sum); };
    case Collective::all_gather:
      return [&] { all_gather(space, group, sent, received); };
    case Collective::reduce_scatter:
      return [&] { reduce_scatter(space, group, sent, received, Reduction::sum); };
    case Collective::all_to_all:
      return [&] { all_to_all(space, group, sent, received); };
    case Collective::broadcast:
      return [&] { broadcast(space, group, sent); };
    case Collective::reduce:
      return [&] { reduce(space, group, sent, received, Reduction::sum); };
    default:
      return [&, next, previous] { send_receive(space, group, sent, next, received, previous); };
  }
}

/// What a program without Weft would call for floats.
Work bare_call(MPI_Comm comm, const Pattern& pattern, void* sent, void* received, int count) {
  const auto part = static_cast<int>(pattern.part);
  const int next = (pattern.rank + 1) % pattern.ranks;
  const int previous = (pattern.rank + pattern.ranks - 1) % pattern.ranks;
  switch (pattern.collective) {
    case Collective::all_reduce:
      return [=] { MPI_Allreduce(sent, received, count, MPI_FLOAT, MPI_SUM, comm); };
    case Collective::all_gather:
      return [=] { MPI_Allgather(sent, part, MPI_FLOAT, received, part, MPI_FLOAT, comm); };
    case Collective::reduce_scatter:
      return [=] { MPI_Reduce_scatter_block(sent, received, part, MPI_FLOAT, MPI_SUM, comm); };
    case Collective::all_to_all:
      return [=] { MPI_Alltoall(sent, part, MPI_FLOAT, received, part, MPI_FLOAT, comm); };
    case Collective::broadcast:
      return [=] { MPI_Bcast(sent, count, MPI_FLOAT, 0, comm); };
    case Collective::reduce:
      return [=] { MPI_Reduce(sent, received, count, MPI_FLOAT, MPI_SUM, 0, comm); };
    default:
      return [=] {
        MPI_Sendrecv(sent, count, MPI_FLOAT, next, 0, received, count, MPI_FLOAT, previous, 0, comm,
                     MPI_STATUS_IGNORE);
      };
  }
}

/// Microseconds for one call, on the slowest rank.
double time_round(const Communicator& all, const Work& work, int calls) {
  barrier(Space(), all);
  const auto start = std::chrono::steady_clock::now();
  for (int call = 0; call < calls; ++call) work();
  Space().fence();
  const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
  return all.all_reduce(time.count() / calls, Reduction::max);
}

/// The contenders take turns, and take turns to go first, so that drift hits them alike.
std::vector<double> median_times(const Communicator& all, const std::vector<Work>& works,
                                 int rounds) {
  constexpr double round_microseconds = 1000;
  double estimate = 0;
  for (const Work& work : works) {
    time_round(all, work, 2);
    estimate = time_round(all, work, 2);
  }
  const auto calls = static_cast<int>(std::clamp(round_microseconds / estimate, 2.0, 500.0));
  std::vector<std::vector<double>> times(works.size());
  for (std::size_t round = 0; round < static_cast<std::size_t>(rounds); ++round) {
    for (std::size_t turn = 0; turn < works.size(); ++turn) {
      const std::size_t who = (round + turn) % works.size();
      times[who].push_back(time_round(all, works[who], calls));
    }
  }
  std::vector<double> medians;
  medians.reserve(times.size());
  for (const std::vector<double>& series : times) medians.push_back(median_of(series));
  return medians;
}

template <class T>
CollectiveTimes time_as(const Communicator& all, const Communicator& group,
                        const CollectiveCase& what) {
  const Space space;
  const Pattern pattern{what.collective, group.rank(), group.size(), what.count / group.size()};
  barrier(space, group);  // so that NCCL's transfers use the whole group's communicator
  Vector<T> sent;
  Vector<T> received;
  all.together([&] {
    sent = allocate<T>("weft::bench::sent",
                       what.collective == Collective::all_gather ? pattern.part : what.count);
    received = what.collective == Collective::broadcast
                   ? sent
                   : allocate<T>(
                         "weft::bench::received",
                         what.collective == Collective::reduce_scatter ? pattern.part : what.count);
  });
  Kokkos::deep_copy(space, received, T(0.0F));
  fill(sent, pattern);

  std::vector<Work> works{weft_call(space, group, what.collective, sent, received)};
  works.front()();
  CollectiveTimes result;
  result.wrong = all.all_reduce(count_wrong(received, pattern), Reduction::sum);

  MPI_Comm bare = what.times_bare_mpi ? to_mpi(group) : MPI_COMM_NULL;
  if (what.times_bare_mpi)
    works.push_back(
        bare_call(bare, pattern, sent.data(), received.data(), static_cast<int>(what.count)));
  const std::vector<double> times = median_times(all, works, what.rounds);
  result.microseconds = times.front();
  if (what.times_bare_mpi) {
    result.bare_mpi_microseconds = times.back();
    MPI_Comm_free(&bare);
  }
  return result;
}

}  // namespace

CollectiveTimes time_collective(const Communicator& all, const Communicator& group,
                                const CollectiveCase& what) {
  if (what.type == ElementType::f16) return time_as<Float16>(all, group, what);
  if (what.type == ElementType::bf16) return time_as<BFloat16>(all, group, what);
  return time_as<float>(all, group, what);
}

bool views_are_on_host() {
  return space_is_host;
}

}  // namespace weft::app
