#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "weft/data/detail/text/text_encoder.hpp"
#include "weft/data/tokenizer.hpp"

namespace weft::detail {

/// Longer tokens are dropped and counted: they are never words, and memory stays bounded.
inline constexpr std::size_t max_token_bytes = 1024;

/// The tokenizers `words` and `whitespace`. No token has a blank or a control character in it.
class Splitter final : public TextEncoder {
 public:
  using Sink = std::function<void(std::string_view)>;

  Splitter(TokenizerKind tokenizer, Sink sink) : tokenizer_(tokenizer), sink_(std::move(sink)) {}

  void feed(std::string_view text) override;
  void finish() override { end_token(); }
  [[nodiscard]] std::int64_t overlong() const override { return long_tokens_; }

 private:
  void take_ascii(char byte);
  void take_wide(std::int32_t code);
  void end_token();

  TokenizerKind tokenizer_;
  Sink sink_;
  std::string token_;
  bool token_is_ascii_ = true;
  std::int64_t long_tokens_ = 0;
};

}  // namespace weft::detail
