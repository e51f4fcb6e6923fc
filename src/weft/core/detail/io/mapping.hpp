#pragma once

#include <cstddef>
#include <cstdint>

#include "weft/core/detail/io/file.hpp"

namespace weft::detail {

/// Part of a file as read-only memory. It needs no descriptor once it is made.
class Mapping {
 public:
  Mapping(const File& file, std::int64_t offset, std::int64_t bytes);
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping();

  /// Read it inside `survives_bus_errors`.
  [[nodiscard]] const std::byte* data() const { return static_cast<std::byte*>(pages_) + lead_; }

  /// How many there are in this process.
  static int count();

 private:
  std::size_t lead_;
  std::size_t length_;
  void* pages_;
};

bool call_guarded(void (*work)(const void*), const void* context);

/// Runs `work`, and returns false if it met a mapped page that cannot be read, as after a
/// truncation or a disk error. It is then left by a jump, so it must own nothing.
template <class Work>
bool survives_bus_errors(const Work& work) {
  return call_guarded([](const void* context) { (*static_cast<const Work*>(context))(); }, &work);
}

}  // namespace weft::detail
