#include "weft/comm/runtime.hpp"

#include <optional>

#include "weft/comm/detail/group.hpp"
#include "weft/comm/detail/mpi/mpi_session.hpp"
#include "weft/comm/detail/startup/environment.hpp"
#include "weft/comm/detail/startup/kokkos_session.hpp"
#include "weft/comm/detail/startup/launcher.hpp"
#include "weft/comm/detail/startup/stop_signals.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/log.hpp"
#include "weft/core/files.hpp"

namespace weft {
namespace {

/// How long a failing rank waits to learn whether the others are failing too. One that may be
/// alone must speak before their errors end the job.
std::chrono::milliseconds failure_patience(const detail::Job& job) {
  return std::chrono::milliseconds(job.has_agreed_on_failure ? 5000 : 500);
}

detail::SettingsFile shared_settings(const Communicator& world, const std::filesystem::path& path) {
  const std::string name = world.broadcast(path.string());
  if (name.empty()) return {};
  std::string text;
  world.on_first_rank([&] { text = read_text(path, detail::SettingsFile::max_bytes); });
  return {world.broadcast(std::move(text)), name};
}

}  // namespace

struct Runtime::Impl {
  // Signals come before MPI, which can take long to start: one without a handler kills the job.
  explicit Impl(const RuntimeOptions& options)
      : signals(options.catch_stop_signals), job(std::make_shared<detail::Job>()) {
    std::chrono::seconds timeout =
        options.timeout.count() < 0 ? RuntimeOptions().timeout : options.timeout;
    try {
      if (options.timeout.count() < 0)
        detail::bad_input("timeout is {} s; use 0 for no limit, or more", options.timeout.count());
      timeout = detail::timeout_from_environment(timeout);
      detail::apply_simd_from_environment();
      job->shares_memory = detail::may_share_memory();
      job->exchange_levels = detail::exchange_levels_from_environment();
    } catch (const Error&) {
      start_failure = std::current_exception();
    }
    job->watchdog = std::make_shared<detail::Watchdog>(timeout);
  }
  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;

  // Here and not in ~Runtime, so that it also follows a failure in the constructor.
  ~Impl() {
    const auto watch = [&] {
      return detail::Watchdog::Watch(*job->watchdog, "shutdown", world_name);
    };
    if (mpi && !has_failed && std::uncaught_exceptions() <= exceptions_at_start) {
      if (job->is_outside_a_mesh) {
        leave_after_success();
      } else {
        const auto limited = watch();
        leave_after_success();
      }
    }
    const auto limited = watch();
    if (std::uncaught_exceptions() > exceptions_at_start && mpi) leave_after_failure();
    if (job->nccl) job->nccl->close();
    world.reset();
    kokkos.reset();
    mpi.reset();
    if (signals.received()) detail::help_launcher_see_exit_status();
  }

  void start(int& argc, char**& argv, const RuntimeOptions& options) {
    const detail::Watchdog::Watch watch(*job->watchdog, "start-up", world_name);
    mpi.emplace(argc, argv, options.mpi_thread_multiple);
    signals.take_back_from_mpi();
    world = detail::make_group(job, world_name, mpi->make_world());
    detail::require_whole_job(world->size());
    job->rank = world->rank();
    job->watchdog->set_rank(job->rank);
    const detail::NodeShare share = mpi->share_of_node();
    job->node = share.first_rank;
    try {
      kokkos.emplace(argc, argv, share.own_cores, share.node_rank);
      if (const auto index = kokkos->gpu()) gpu = detail::use_gpu(*index);
    } catch (const Error&) {
      start_failure = std::current_exception();
    }
    placement.host = share.host;
    placement.node = share.first_rank;
    placement.cores = share.cores;
    placement.gpu = gpu ? gpu->index : -1;
    placement.gpu_name = gpu ? gpu->name : "";
    placement.gpu_uuid = gpu ? gpu->uuid : "";
  }

  void leave_after_success() {
    if (mpi->all_have_finished()) return job->tuning.mention_unused();
    if (job->nccl) job->nccl->abort();
  }

  void leave_after_failure() {
    has_failed = true;
    mpi->all_are_failing(failure_patience(*job));
    if (job->nccl) job->nccl->abort();
  }

  const std::string world_name = "world";
  detail::StopSignals signals;
  std::shared_ptr<detail::Job> job;
  std::optional<detail::MpiSession> mpi;
  std::optional<detail::KokkosSession> kokkos;
  std::optional<Communicator> world;
  std::optional<detail::Gpu> gpu;
  Placement placement;
  std::exception_ptr start_failure;  // kept for `connect`
  bool has_tried_to_connect = false;
  bool has_failed = false;
  int exceptions_at_start = std::uncaught_exceptions();
};

Runtime::Runtime(int& argc, char**& argv, const RuntimeOptions& options)
    : impl_(std::make_unique<Impl>(options)) {
  impl_->start(argc, argv, options);
  if (!options.connect_later) connect(options.comm);
}

Runtime::Runtime(const RuntimeOptions& options) : impl_(std::make_unique<Impl>(options)) {
  int argc = 0;
  char** argv = nullptr;
  impl_->start(argc, argv, options);
  if (!options.connect_later) connect(options.comm);
}

Runtime::~Runtime() = default;

void Runtime::connect(const CommOptions& options) {
  if (std::exchange(impl_->has_tried_to_connect, true)) {
    detail::bad_input("Runtime::connect may be called once, and only after connect_later");
  }
  world().throw_if_any_failed(impl_->start_failure);
  CommOptions chosen;
  world().together([&] { chosen = detail::completed_from_environment(options); });
  if (chosen.backend == Backend::automatic)
    chosen.backend = detail::nccl_versions() ? Backend::nccl : Backend::mpi;
  world().require_same("back end", fmt::format("{}, checking {}", name_of(chosen.backend),
                                               chosen.check ? "on" : "off"));

  detail::Job& job = *impl_->job;
  const detail::SettingsFile settings = shared_settings(world(), chosen.config);
  if (chosen.backend == Backend::nccl) job.nccl = detail::start_nccl(world(), impl_->gpu, settings);
  world().together([&] {
    job.tuning = {settings, job.nccl ? job.nccl->facts() : detail::NcclFacts(), chosen,
                  job.rank == 0};
  });
  job.stages_views = !job.nccl && detail::KokkosSession::runs_on_device();
  job.checks = chosen.check;
  job.is_connected = true;
  detail::connect(world());
}

const Communicator& Runtime::world() const {
  return *impl_->world;
}

Backend Runtime::backend() const {
  if (!impl_->job->is_connected) return Backend::automatic;
  return impl_->job->nccl ? Backend::nccl : Backend::mpi;
}

std::string Runtime::summary() const {
  return impl_->kokkos ? detail::KokkosSession::describe() : "Kokkos did not start";
}

const Placement& Runtime::placement() const {
  return impl_->placement;
}

std::vector<Component> Runtime::components() const {
  std::vector<Component> components{{"MPI", impl_->mpi->version()},
                                    {"Kokkos", detail::KokkosSession::version()}};
  if (const auto versions = detail::nccl_versions()) {
    components.push_back({"NCCL", detail::nccl_version_text(versions->nccl)});
    components.push_back(
        {"CUDA", fmt::format("{}.{}", versions->cuda / 1000, versions->cuda / 10 % 100)});
  }
  return components;
}

std::vector<CommSetting> Runtime::comm_settings() const {
  return impl_->job->tuning.report();
}

bool Runtime::stop_requested() const {
  return stop_requested(world());
}

bool Runtime::stop_requested(const Communicator& ranks) const {
  return ranks.any(stop_signalled());
}

bool Runtime::stop_signalled() const {
  return impl_->signals.received();
}

void Runtime::report_failure(const std::exception& error) {
  if (!impl_->mpi->all_are_failing(failure_patience(*impl_->job))) {
    detail::log_message(Message::Kind::error,
                        fmt::format("rank {}: {}", world().rank(), error.what()));
  } else if (world().rank() == 0) {
    detail::log_message(Message::Kind::error, error.what());
  }
  const detail::Watchdog::Watch watch(*impl_->job->watchdog, "shutdown", impl_->world_name);
  impl_->leave_after_failure();
}

}  // namespace weft
