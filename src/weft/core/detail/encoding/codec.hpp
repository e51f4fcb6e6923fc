#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "weft/core/error.hpp"

// Compact records of numbers and text. A number is an unsigned LEB128, and text follows its length.
namespace weft::detail {

class Encoder {
 public:
  /// At least 0.
  Encoder& number(std::int64_t value) {
    auto rest = static_cast<std::uint64_t>(value);
    for (; rest >= 0x80; rest >>= 7U) bytes_ += static_cast<char>(rest | 0x80U);
    bytes_ += static_cast<char>(rest);
    return *this;
  }

  Encoder& flag(bool value) { return number(value ? 1 : 0); }

  Encoder& text(std::string_view value) {
    number(std::ssize(value));
    bytes_ += value;
    return *this;
  }

  [[nodiscard]] std::string& bytes() { return bytes_; }
  [[nodiscard]] const std::string& bytes() const { return bytes_; }

 private:
  std::string bytes_;
};

/// Throws a `damaged` Error where the bytes are not what was asked for.
class Decoder {
 public:
  explicit Decoder(std::string_view bytes) : rest_(bytes) {}

  [[nodiscard]] bool has_more() const { return !rest_.empty(); }

  std::int64_t number(std::int64_t most = INT64_MAX) {
    std::uint64_t value = 0;
    for (unsigned shift = 0; shift < 63 && has_more(); shift += 7) {
      const auto byte = static_cast<unsigned char>(rest_.front());
      rest_.remove_prefix(1);
      value |= std::uint64_t{byte & 0x7FU} << shift;
      if (byte >= 0x80) continue;
      if (static_cast<std::int64_t>(value) <= most) return static_cast<std::int64_t>(value);
      break;
    }
    throw Error(Error::Kind::damaged, "a number is cut short, or out of range");
  }

  int small_number() { return static_cast<int>(number(INT32_MAX)); }
  bool flag() { return number(1) != 0; }

  /// Of things that take at least a byte each.
  std::size_t count() { return static_cast<std::size_t>(number(std::ssize(rest_) - 1)); }

  std::string_view text() {
    const std::size_t length = count();
    if (length > rest_.size()) throw Error(Error::Kind::damaged, "a text is cut short");
    const std::string_view value = rest_.substr(0, length);
    rest_.remove_prefix(length);
    return value;
  }

 private:
  std::string_view rest_;
};

}  // namespace weft::detail
