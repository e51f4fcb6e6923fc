#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// Unicode as the `tokenizers` library knows it. Its parts each have another version: 16 in regular
// expressions, 17 for digits and small letters, 9 in normal forms, and 8 in BERT's rules.
namespace weft::detail::tokenizers {

/// The general category, such as "Lu", in regular expressions.
std::string_view category_of(std::int32_t code);

/// `\p{L}`, `\p{N}`, `\s`, and the rest.
enum class CharacterClass : std::uint8_t { letter, number, space, other };

CharacterClass class_of(std::int32_t code);

/// `\w`, where `tokenizers` has an expression of its own.
bool is_word_character(std::int32_t code);

bool is_numeric(std::int32_t code);
bool is_combining_mark(std::int32_t code);

// These three are BERT's.
bool is_control(std::int32_t code);
bool is_nonspacing_mark(std::int32_t code);
bool is_punctuation(std::int32_t code);

void append_lower_case(std::string& out, std::int32_t code);

struct NormalForm {
  bool composes;
  bool is_compatible;  ///< The K of NFKC.
};

/// Of valid UTF-8.
void append_normal_form(std::string& out, std::string_view text, NormalForm form);

}  // namespace weft::detail::tokenizers
