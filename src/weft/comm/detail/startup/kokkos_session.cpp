#include "weft/comm/detail/startup/kokkos_session.hpp"

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "weft/comm/detail/gpu/gpu.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/kernels/kokkos_version.hpp"
#include "weft/core/views.hpp"

namespace weft::detail {
namespace {

// Kokkos sees only its own arguments, because it would also act on a plain --help or --threads.
std::vector<std::string> take_kokkos_arguments(int& argc, char** argv) {
  std::vector<std::string> taken;
  int kept = std::min(argc, 1);
  for (int index = 1; index < argc; ++index) {
    if (std::string_view(argv[index]).starts_with("--kokkos-")) {
      taken.emplace_back(argv[index]);
    } else {
      argv[kept++] = argv[index];
    }
  }
  if (kept < argc) argv[kept] = nullptr;
  argc = kept;
  return taken;
}

bool is_chosen(const std::vector<std::string>& arguments, std::string_view topic,
               std::initializer_list<const char*> variables) {
  return std::any_of(variables.begin(), variables.end(),
                     [](const char* name) { return std::getenv(name) != nullptr; }) ||
         std::any_of(arguments.begin(), arguments.end(), [&](const std::string& argument) {
           return argument.substr(0, argument.find('=')).find(topic) != std::string::npos;
         });
}

}  // namespace

KokkosSession::KokkosSession(int& argc, char** argv, int default_threads, int node_rank) {
  const bool is_adopted = Kokkos::is_initialized();
  std::vector<std::string> arguments;
  if (!is_adopted) arguments = take_kokkos_arguments(argc, argv);
  default_gpu_ = choose_gpu(node_rank);
  if (is_adopted) return;
  // Left alone, each of the ranks that share a socket would start a thread on all of its cores.
  if (!is_chosen(arguments, "threads", {"OMP_NUM_THREADS", "KOKKOS_NUM_THREADS"})) {
    arguments.push_back(std::string(kokkos_threads_option) + std::to_string(default_threads));
  }
  const bool is_gpu_chosen =
      is_chosen(arguments, "device",
                {"KOKKOS_DEVICE_ID", "KOKKOS_MAP_DEVICE_ID_BY", "KOKKOS_VISIBLE_DEVICES",
                 "KOKKOS_NUM_DEVICES", "KOKKOS_RAND_DEVICES"});
  check_architecture(is_gpu_chosen ? std::nullopt : default_gpu_, kokkos_runs_on_later_gpus,
                     node_rank == 0);
  // Kokkos 3 would put all ranks on GPU 0, and later ones guess from the launcher's variables.
  if (default_gpu_ && !space_is_host && !is_gpu_chosen) {
    arguments.push_back("--kokkos-device-id=" + std::to_string(*default_gpu_));
  }
  // Every rank would print the same advice on OMP_PROC_BIND.
  arguments.insert(arguments.begin(), {"weft", "--kokkos-disable-warnings"});

  std::vector<char*> pointers;
  pointers.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) pointers.push_back(argument.data());
  int count = static_cast<int>(pointers.size());
  pointers.push_back(nullptr);
  try {
    Kokkos::initialize(count, pointers.data());
  } catch (const std::exception& error) {
    bad_input(
        "Kokkos did not start ({}); check the --kokkos- arguments, the KOKKOS_ variables, and "
        "that this build suits the machine",
        error.what());
  }
  started_here_ = true;
}

KokkosSession::~KokkosSession() {
  if (started_here_) Kokkos::finalize();
}

std::string KokkosSession::version() {
  return fmt::format("{}.{}.{}", KOKKOS_VERSION / 10000, KOKKOS_VERSION / 100 % 100,
                     KOKKOS_VERSION % 100);
}

bool KokkosSession::runs_on_device() {
  return !space_is_host;
}

std::optional<int> KokkosSession::gpu() const {
#ifdef KOKKOS_ENABLE_CUDA
  return Space().cuda_device();
#else
  return default_gpu_;
#endif
}

std::string KokkosSession::describe() {
  std::string text = std::string("Kokkos ") + Space::name();
  if (!space_is_host) return text;
  const int threads = Space().concurrency();
  text += ", " + std::to_string(threads) + (threads == 1 ? " thread, " : " threads, ");
  return text + host_loops_name();
}

}  // namespace weft::detail
