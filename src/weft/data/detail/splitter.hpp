#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "weft/data/tokenizer.hpp"

namespace weft::detail {

/// Longer tokens are dropped and counted: they are never words, and memory stays bounded.
inline constexpr std::size_t max_token_bytes = 1024;

/// How often something was wrong with a text, and where first.
struct Blemishes {
  std::int64_t count = 0;
  std::int64_t first_line = 0;
};

/// Cuts one text with "\n" line ends into tokens and documents. The text comes in pieces that may
/// end anywhere. Every token is valid UTF-8, with no blank or control character in it.
class Splitter {
 public:
  /// Called with each token, and with an empty one at the end of each document that has any.
  using Sink = std::function<void(std::string_view)>;

  Splitter(Tokenizer tokenizer, Documents documents, Sink sink);

  void feed(std::string_view piece);
  void finish();

  [[nodiscard]] const Blemishes& invalid_bytes() const { return invalid_bytes_; }
  [[nodiscard]] const Blemishes& long_tokens() const { return long_tokens_; }

 private:
  std::size_t scan(std::string_view text, bool is_last);
  void take_ascii(char byte);
  void take_wide(std::int32_t code);
  void end_token();
  void end_line();
  void end_document();
  void note(Blemishes& blemishes) const;

  Tokenizer tokenizer_;
  Documents documents_;
  Sink sink_;

  std::string carried_;  // may hold the start of a character that the next piece completes
  std::string token_;
  bool token_is_ascii_ = true;
  bool line_is_blank_ = true;
  bool document_is_empty_ = true;
  std::int64_t line_ = 1;
  Blemishes invalid_bytes_;
  Blemishes long_tokens_;
};

}  // namespace weft::detail
