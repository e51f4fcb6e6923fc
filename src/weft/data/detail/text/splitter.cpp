#include "weft/data/detail/text/splitter.hpp"

#include <cstdlib>
#include <memory>
#include <new>
#include <utility>

#include "weft/core/detail/text/utf8.hpp"

namespace weft::detail {
namespace {

constexpr std::int32_t byte_order_mark = 0xfeff;
constexpr std::int32_t zero_width_space = 0x200b;
constexpr std::int32_t capital_sigma = 0x3a3;
constexpr std::int32_t final_sigma = 0x3c2;

enum class Class { letter, mark, invisible, blank, other };

Class classify(std::int32_t code) {
  if (code == zero_width_space) return Class::blank;
  const utf8proc_category_t category = utf8proc_category(code);
  if (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_LO) return Class::letter;
  if (category >= UTF8PROC_CATEGORY_MN && category <= UTF8PROC_CATEGORY_ME) return Class::mark;
  if (category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_CC) return Class::blank;
  return category == UTF8PROC_CATEGORY_CF ? Class::invisible : Class::other;
}

std::string composed(const std::string& word) {
  const std::unique_ptr<utf8proc_uint8_t, decltype(&std::free)> result(
      utf8proc_NFC(reinterpret_cast<const utf8proc_uint8_t*>(word.c_str())), &std::free);
  if (!result) throw std::bad_alloc();
  return reinterpret_cast<const char*>(result.get());
}

// Composed first too, so that both spellings of a capital have the same small letter.
std::string normalised(const std::string& word) {
  const std::string whole = composed(word);
  std::string lower;
  for (std::string_view rest = whole; !rest.empty();) {
    const Character character = first_character(rest);
    rest.remove_prefix(character.bytes);
    const bool is_final_sigma = character.code == capital_sigma && rest.empty() && !lower.empty();
    append_utf8(lower, is_final_sigma ? final_sigma : utf8proc_tolower(character.code));
  }
  return lower == whole ? lower : composed(lower);
}

}  // namespace

void Splitter::feed(std::string_view text) {
  for (std::size_t at = 0; at < text.size();) {
    if (static_cast<unsigned char>(text[at]) < 0x80) {
      take_ascii(text[at++]);
      continue;
    }
    const Character character = first_character(text.substr(at));
    take_wide(character.code);
    at += character.bytes;
  }
}

inline void Splitter::take_ascii(char byte) {
  bool is_part = byte > ' ' && byte != '\x7f';
  if (tokenizer_ == TokenizerKind::words) {
    if (byte >= 'A' && byte <= 'Z') byte = static_cast<char>(byte - 'A' + 'a');
    is_part = byte >= 'a' && byte <= 'z';
  }
  if (is_part) {
    if (token_.size() <= max_token_bytes) token_ += byte;
    return;
  }
  if (!token_.empty()) end_token();
}

void Splitter::take_wide(std::int32_t code) {
  const Class kind = classify(code);
  // Files that were joined with cat have byte order marks in the middle.
  if (code == byte_order_mark || (tokenizer_ == TokenizerKind::words && kind == Class::invisible))
    return;
  const bool is_part = tokenizer_ == TokenizerKind::words
                           ? kind == Class::letter || (kind == Class::mark && !token_.empty())
                           : kind != Class::blank;
  if (!is_part) return end_token();
  token_is_ascii_ = false;
  if (token_.size() <= max_token_bytes) append_utf8(token_, code);
}

void Splitter::end_token() {
  if (token_.empty()) return;
  if (tokenizer_ == TokenizerKind::words && !token_is_ascii_ && token_.size() <= max_token_bytes) {
    token_ = normalised(token_);
  }
  if (token_.size() > max_token_bytes) {
    ++long_tokens_;
  } else {
    sink_(token_);
  }
  token_.clear();
  token_is_ascii_ = true;
}

}  // namespace weft::detail
