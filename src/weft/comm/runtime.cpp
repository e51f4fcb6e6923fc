#include "weft/comm/runtime.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <optional>

#include "weft/comm/detail/group.hpp"
#include "weft/comm/detail/kokkos_session.hpp"
#include "weft/comm/detail/mpi/mpi_session.hpp"
#include "weft/comm/detail/stop_signals.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/core/simd.hpp"

namespace weft {
namespace {

// How long a failing rank waits to learn whether the others are failing too.
constexpr std::chrono::seconds failure_patience(5);

std::string lower_case_variable(const char* name) {
  const char* value = std::getenv(name);
  std::string text = value != nullptr ? value : "";
  std::ranges::transform(text, text.begin(),
                         [](unsigned char byte) { return static_cast<char>(std::tolower(byte)); });
  return text;
}

std::chrono::seconds timeout_from_environment(std::chrono::seconds fallback) {
  const std::string text = lower_case_variable("WEFT_TIMEOUT");
  if (text.empty()) return fallback;
  std::uint32_t seconds = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), seconds);
  if (error != std::errc() || end != text.data() + text.size()) {
    detail::bad_input("WEFT_TIMEOUT is '{}'; give a whole number of seconds, or 0 for no limit",
                      text);
  }
  return std::chrono::seconds(seconds);
}

void apply_simd_from_environment() {
  const std::string text = lower_case_variable("WEFT_SIMD");
  if (text == "off") {
    limit_simd(Simd::off);
  } else if (text == "avx2") {
    limit_simd(Simd::avx2);
  } else if (!text.empty() && text != "avx512") {
    detail::bad_input("WEFT_SIMD is '{}'; use avx512, avx2 or off", text);
  }
}

}  // namespace

// Members start in this order and stop in reverse.
struct Runtime::Impl {
  std::optional<detail::StopSignals> signals;
  std::optional<detail::MpiSession> mpi;
  std::optional<detail::KokkosSession> kokkos;
  std::optional<Communicator> world;
  int exceptions_at_start = std::uncaught_exceptions();
};

Runtime::Runtime(int& argc, char**& argv, const RuntimeOptions& options)
    : impl_(std::make_unique<Impl>()) {
  // Before MPI, which can take long to start: a signal without a handler kills the whole job.
  if (options.catch_stop_signals) impl_->signals.emplace();
  const std::chrono::seconds timeout = timeout_from_environment(options.timeout);
  apply_simd_from_environment();

  detail::MpiSession& mpi = impl_->mpi.emplace(argc, argv);
  const std::shared_ptr transport = mpi.make_world();
  impl_->world.emplace(std::make_shared<detail::Group>(
      detail::Group{.name = "world",
                    .job_rank = transport->rank(),
                    .watchdog = std::make_shared<detail::Watchdog>(timeout, transport->rank()),
                    .control = transport,
                    .data = transport}));
  const int cores = mpi.cores_of_own();
  world().together([&] { impl_->kokkos.emplace(argc, argv, cores); });
}

Runtime::~Runtime() {
  if (std::uncaught_exceptions() > impl_->exceptions_at_start) {
    impl_->mpi->all_are_leaving(failure_patience);
  }
}

const Communicator& Runtime::world() const {
  return *impl_->world;
}

std::string Runtime::describe() const {
  return impl_->kokkos->describe();
}

bool Runtime::stop_requested() const {
  return world().any(impl_->signals && detail::StopSignals::received());
}

void Runtime::report_failure(const std::exception& error) {
  if (!impl_->mpi->all_are_leaving(failure_patience)) {
    std::fputs(fmt::format("weft: rank {}: {}\n", world().rank(), error.what()).c_str(), stderr);
  } else if (world().rank() == 0) {
    std::fputs(fmt::format("weft: {}\n", error.what()).c_str(), stderr);
  }
}

}  // namespace weft
