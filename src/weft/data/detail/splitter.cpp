#include "weft/data/detail/splitter.hpp"

#include <cstdlib>
#include <memory>
#include <new>
#include <utility>

#include "weft/core/detail/utf8.hpp"

namespace weft::detail {
namespace {

constexpr std::int32_t replacement_character = 0xfffd;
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

Splitter::Splitter(Tokenizer tokenizer, Documents documents, Sink sink)
    : tokenizer_(tokenizer), documents_(documents), sink_(std::move(sink)) {}

void Splitter::feed(std::string_view piece) {
  carried_ += piece;
  carried_.erase(0, scan(carried_, false));
}

void Splitter::finish() {
  carried_.erase(0, scan(carried_, true));
  end_token();
  end_document();
}

/// Returns the number of bytes that it took.
std::size_t Splitter::scan(std::string_view text, bool is_last) {
  constexpr std::size_t longest_character = 4;
  std::size_t at = 0;
  while (at < text.size()) {
    if (static_cast<unsigned char>(text[at]) < 0x80) {
      take_ascii(text[at++]);
      continue;
    }
    if (!is_last && text.size() - at < longest_character) break;
    const Character character = first_character(text.substr(at));
    if (character.code < 0) note(invalid_bytes_);
    take_wide(character.code < 0 ? replacement_character : character.code);
    at += character.bytes;
  }
  return at;
}

inline void Splitter::take_ascii(char byte) {
  const bool is_visible = byte > ' ' && byte != '\x7f';
  line_is_blank_ = line_is_blank_ && !is_visible;
  bool is_part = is_visible;
  if (tokenizer_ == Tokenizer::words) {
    if (byte >= 'A' && byte <= 'Z') byte = static_cast<char>(byte - 'A' + 'a');
    is_part = byte >= 'a' && byte <= 'z';
  }
  if (is_part) {
    if (token_.size() <= max_token_bytes) token_ += byte;
    return;
  }
  if (!token_.empty()) end_token();
  if (byte == '\n') end_line();
}

void Splitter::take_wide(std::int32_t code) {
  const Class kind = classify(code);
  // Files that were joined with cat have byte order marks in the middle.
  if (code == byte_order_mark || (tokenizer_ == Tokenizer::words && kind == Class::invisible))
    return;
  line_is_blank_ = line_is_blank_ && kind == Class::blank;
  const bool is_part = tokenizer_ == Tokenizer::words
                           ? kind == Class::letter || (kind == Class::mark && !token_.empty())
                           : kind != Class::blank;
  if (!is_part) return end_token();
  token_is_ascii_ = false;
  if (token_.size() <= max_token_bytes) append_utf8(token_, code);
}

void Splitter::end_token() {
  if (token_.empty()) return;
  if (tokenizer_ == Tokenizer::words && !token_is_ascii_ && token_.size() <= max_token_bytes) {
    token_ = normalised(token_);
  }
  if (token_.size() > max_token_bytes) {
    note(long_tokens_);
  } else {
    sink_(token_);
    document_is_empty_ = false;
  }
  token_.clear();
  token_is_ascii_ = true;
}

void Splitter::end_line() {
  if (documents_ == Documents::line || (documents_ == Documents::paragraph && line_is_blank_)) {
    end_document();
  }
  line_is_blank_ = true;
  ++line_;
}

void Splitter::end_document() {
  if (!std::exchange(document_is_empty_, true)) sink_({});
}

void Splitter::note(Blemishes& blemishes) const {
  if (blemishes.count++ == 0) blemishes.first_line = line_;
}

}  // namespace weft::detail
