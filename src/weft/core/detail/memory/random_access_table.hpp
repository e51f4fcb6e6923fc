#pragma once

#include <cstdlib>
#include <memory>
#include <new>
#include <span>

#include "weft/core/detail/memory/huge_pages.hpp"

namespace weft::detail {

/// An array of zero bytes, on huge pages if it is large enough, since its reads are scattered.
template <class T>
class RandomAccessTable {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  RandomAccessTable() = default;

  explicit RandomAccessTable(std::size_t count) {
    const std::size_t bytes = count * sizeof(T);
    const std::size_t slack = huge_page_slack(bytes);
    std::size_t room = bytes + alignof(T);
    memory_.reset(std::calloc(room + slack, 1));
    if (!memory_) throw std::bad_alloc();
    void* start = static_cast<std::byte*>(memory_.get()) +
                  (slack > 0 ? start_on_huge_pages(memory_.get(), bytes) : 0);
    items_ = {static_cast<T*>(std::align(alignof(T), bytes, start, room)), count};
  }

  [[nodiscard]] std::span<T> all() const { return items_; }
  [[nodiscard]] std::size_t size() const { return items_.size(); }
  T& operator[](std::size_t at) const { return items_[at]; }

 private:
  std::unique_ptr<void, decltype(&std::free)> memory_{nullptr, std::free};
  std::span<T> items_;
};

}  // namespace weft::detail
