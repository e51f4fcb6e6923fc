#pragma once

#include <functional>
#include <optional>

#include "support/checks.hpp"
#include "support/files.hpp"
#include "weft/comm/runtime.hpp"
#include "weft/core/simd.hpp"

// For tests that run under mpiexec. Every rank runs every test.
namespace weft::test {

const Runtime& runtime();
const Communicator& world();

/// Runs `work` on a group of the first `count` ranks, while the others wait.
void on_first_ranks(int count, const std::function<void(const Communicator&)>& work);

/// Runs `work` with each SIMD width that this processor has, and with the GPU-shaped kernels.
void for_each_simd(const std::function<void()>& work);

/// A temporary folder that all ranks see. Making and destroying it are collective.
class SharedFolder {
 public:
  SharedFolder();
  SharedFolder(const SharedFolder&) = delete;
  SharedFolder& operator=(const SharedFolder&) = delete;
  ~SharedFolder();

  [[nodiscard]] const fs::path& path() const { return path_; }
  fs::path operator/(const fs::path& name) const { return path_ / name; }

  /// Collective. Returns the file's path.
  [[nodiscard]] fs::path with_file(const fs::path& name, std::string_view contents) const;

 private:
  std::optional<TemporaryFolder> owned_;
  fs::path path_;
};

/// Changes files from one rank, after the others have finished with them.
void tamper(const std::function<void()>& work);

}  // namespace weft::test
