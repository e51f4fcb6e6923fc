#pragma once

#include <string>

namespace weft::detail {

/// Starts Kokkos unless the application has, and stops what it started.
class KokkosSession {
 public:
  /// Takes the `--kokkos-` arguments out of `argv`. `default_threads` applies when neither they
  /// nor the environment give a number of threads.
  KokkosSession(int& argc, char** argv, int default_threads);
  KokkosSession(const KokkosSession&) = delete;
  KokkosSession& operator=(const KokkosSession&) = delete;
  ~KokkosSession();

  /// Such as "Kokkos OpenMP, 4 threads, AVX2".
  [[nodiscard]] static std::string describe();

 private:
  bool started_here_ = false;
};

}  // namespace weft::detail
