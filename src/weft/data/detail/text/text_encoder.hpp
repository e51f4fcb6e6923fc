#pragma once

#include <cstdint>
#include <string_view>

namespace weft::detail {

/// Turns one text after another into ids, in bounded memory. How a text is cut into the parts that
/// are fed makes no difference.
class TextEncoder {
 public:
  TextEncoder() = default;
  TextEncoder(const TextEncoder&) = delete;
  TextEncoder& operator=(const TextEncoder&) = delete;
  virtual ~TextEncoder() = default;

  /// Whole characters of valid UTF-8.
  virtual void feed(std::string_view text) = 0;

  /// Ends the text.
  virtual void finish() = 0;

  /// How often a token or a piece was too long to be taken as it is.
  [[nodiscard]] virtual std::int64_t overlong() const { return 0; }

  /// Whether a text may be ended between any ASCII letter and a space, and the rest encoded as
  /// another text, with the same ids.
  [[nodiscard]] virtual bool can_cut_before_space() const { return true; }
};

}  // namespace weft::detail
