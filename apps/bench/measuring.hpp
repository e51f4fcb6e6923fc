#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <span>
#include <vector>

#include "weft/comm/communicator.hpp"

// What the benchmarks share.
namespace weft::app {

double median_of(std::vector<double> values);

/// From a barrier to the end of the slowest rank's work. Collective.
double seconds_for(const Communicator& ranks, const std::function<void()>& work);

/// How far this process's resident memory has risen, since this was made.
class MemoryGrowth {
 public:
  MemoryGrowth();
  [[nodiscard]] std::int64_t peak_bytes() const;

 private:
  std::int64_t start_ = 0;
};

/// A new folder in `parent`, which rank 0 removes at the end. Making it is collective.
class ScratchFolder {
 public:
  /// `option` is the one that named `parent`, for the message if that is of no use.
  ScratchFolder(const Communicator& ranks, const std::filesystem::path& parent,
                const char* option = "--dir");
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
  bool is_owner_;
};

// One file in large calls, with nothing else to do: the limit that Weft is compared with.
void write_plainly(const std::filesystem::path& path, std::span<const std::byte> bytes);
void read_plainly(const std::filesystem::path& path, std::span<std::byte> bytes);

/// Waits for the file system too, so that the next measurement does not pay for the removal.
void remove_durably(const std::filesystem::path& path);

}  // namespace weft::app
