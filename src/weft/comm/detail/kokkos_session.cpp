#include "weft/comm/detail/kokkos_session.hpp"

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/kokkos_version.hpp"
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

bool threads_are_chosen(const std::vector<std::string>& arguments) {
  return std::getenv("OMP_NUM_THREADS") != nullptr ||
         std::getenv("KOKKOS_NUM_THREADS") != nullptr ||
         std::any_of(arguments.begin(), arguments.end(), [](const std::string& argument) {
           return argument.find("threads=") != std::string::npos;
         });
}

}  // namespace

KokkosSession::KokkosSession(int& argc, char** argv, int default_threads) {
  if (Kokkos::is_initialized()) return;
  std::vector<std::string> arguments = take_kokkos_arguments(argc, argv);
  // Left alone, each of the ranks that share a socket would start a thread on all of its cores.
  if (!threads_are_chosen(arguments)) {
    arguments.push_back(std::string(kokkos_threads_option) + std::to_string(default_threads));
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

std::string KokkosSession::describe() {
  std::string text = std::string("Kokkos ") + Space::name();
  if (!space_is_host) return text;
  const int threads = Space().concurrency();
  text += ", " + std::to_string(threads) + (threads == 1 ? " thread, " : " threads, ");
  if (host_simd() == Simd::off) return text + "no SIMD";
  return text + (host_simd() == Simd::avx2 ? "AVX2" : "AVX-512");
}

}  // namespace weft::detail
