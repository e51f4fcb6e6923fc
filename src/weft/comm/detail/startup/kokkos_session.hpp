#pragma once

#include <optional>
#include <string>

namespace weft::detail {

/// Starts Kokkos unless the application has, and stops what it started.
class KokkosSession {
 public:
  /// Takes the `--kokkos-` arguments out of `argv`. Where neither those nor the environment choose,
  /// it starts `default_threads`, on the GPU of this `node_rank`.
  KokkosSession(int& argc, char** argv, int default_threads, int node_rank);
  KokkosSession(const KokkosSession&) = delete;
  KokkosSession& operator=(const KokkosSession&) = delete;
  ~KokkosSession();

  /// Such as "Kokkos OpenMP, 4 threads, AVX2".
  [[nodiscard]] static std::string describe();

  [[nodiscard]] static std::string version();
  [[nodiscard]] static bool runs_on_device();

  /// The CUDA device that this rank ended up with.
  [[nodiscard]] std::optional<int> gpu() const;

 private:
  std::optional<int> default_gpu_;
  bool started_here_ = false;
};

}  // namespace weft::detail
