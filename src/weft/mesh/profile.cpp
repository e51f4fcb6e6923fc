#include <algorithm>
#include <chrono>

#include "weft/comm/collectives.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/kernels/buffers.hpp"
#include "weft/mesh/cost.hpp"

namespace weft {
namespace {

constexpr std::int64_t small_bytes = 16;

/// The median, in microseconds, of the slowest rank's time.
double all_reduce_time(const Mesh& mesh, const Communicator& axis, std::int64_t bytes,
                       const ProfileOptions& options) {
  const Space space;
  Vector<float> values;
  mesh.all().together([&] {
    values = Vector<float>("weft::mesh::profile", static_cast<std::size_t>(bytes) / sizeof(float));
  });
  std::vector<double> times;
  for (int round = -options.warm_ups; round < options.repeats; ++round) {
    barrier(space, mesh.all());
    const auto start = std::chrono::steady_clock::now();
    all_reduce(space, axis, values, values, Reduction::sum);
    detail::wait_for_kernels(space);
    const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
    if (round >= 0) times.push_back(time.count());
  }
  mesh.all().all_reduce(std::span(times), Reduction::max);
  std::sort(times.begin(), times.end());
  return times[times.size() / 2];
}

}  // namespace

CostModel profile(const Mesh& mesh, const ProfileOptions& options) {
  mesh.all().require_same("profile", fmt::format("{} bytes, {} warm-ups, {} repeats", options.bytes,
                                                 options.warm_ups, options.repeats));
  if (options.bytes < 1024 || options.warm_ups < 0 || options.repeats < 1) {
    detail::bad_input(
        "profile: got {} bytes, {} warm-ups and {} repeats; give at least 1024, 0 and 1",
        options.bytes, options.warm_ups, options.repeats);
  }
  std::vector<Link> links;
  for (const Axis& axis : mesh.layout().axes()) {
    Link& link = links.emplace_back(Link{0, 0});
    if (axis.size == 1) continue;
    link.alpha = all_reduce_time(mesh, mesh[axis.name], small_bytes, options);
    const double moved = 2.0 * static_cast<double>(options.bytes) * (axis.size - 1) / axis.size;
    link.beta =
        std::max(0.0, all_reduce_time(mesh, mesh[axis.name], options.bytes, options) - link.alpha) /
        moved;
  }
  return CostModel(mesh.layout(), std::move(links));
}

}  // namespace weft
