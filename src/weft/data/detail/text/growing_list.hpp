#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

namespace weft::detail {

/// A list that a loop may write past the end of, and then say how far it got. Unlike a vector's
/// `resize`, that clears no memory.
template <class T>
class GrowingList {
 public:
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::span<const T> all() const { return {items_.data(), size_}; }

  [[nodiscard]] std::span<T> last(std::size_t count) {
    return std::span(items_).subspan(size_ - count, count);
  }

  /// Its end, with room for `count` more.
  T* room_for(std::size_t count) {
    if (items_.size() < size_ + count) items_.resize(2 * (size_ + count));
    return items_.data() + size_;
  }

  void grow(std::size_t count) { size_ += count; }
  void shorten_to(std::size_t count) { size_ = count; }
  void clear() { size_ = 0; }

  void add(std::integral auto item) {
    *room_for(1) = static_cast<T>(item);
    grow(1);
  }

  template <class Items>
  void append(const Items& items) {
    std::copy(std::begin(items), std::end(items), room_for(std::size(items)));
    grow(std::size(items));
  }

  void erase(std::size_t first, std::size_t count) {
    if (count == 0) return;
    std::ranges::copy(all().subspan(first + count), items_.data() + first);
    size_ -= count;
  }

 private:
  std::vector<T> items_;
  std::size_t size_ = 0;
};

using IdList = GrowingList<std::int32_t>;

}  // namespace weft::detail
