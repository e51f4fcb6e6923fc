#pragma once

#include <bit>
#include <cstring>
#include <string>
#include <string_view>

namespace weft::detail {

static_assert(std::endian::native == std::endian::little);

/// The caller has checked that `bytes` is long enough.
template <class T>
T number_at(std::string_view bytes, std::size_t offset) {
  T value{};
  std::memcpy(&value, bytes.data() + offset, sizeof value);
  return value;
}

template <class T>
void append_number(std::string& bytes, T value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

}  // namespace weft::detail
