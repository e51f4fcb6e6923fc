#pragma once

#include <forward_list>
#include <memory>
#include <mutex>

namespace weft::detail {

/// Never destroys an object that MPI or NCCL may still write to. It stays reachable, so that a
/// program's leak checker has nothing to report.
template <class T>
void keep_until_exit(std::unique_ptr<T> object) {
  static std::mutex mutex;
  static auto* const kept = new std::forward_list<std::unique_ptr<T>>;
  const std::lock_guard lock(mutex);
  kept->push_front(std::move(object));
}

}  // namespace weft::detail
