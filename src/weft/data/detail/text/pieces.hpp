#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>

#include "weft/core/detail/text/utf8.hpp"
#include "weft/data/detail/text/unicode.hpp"

// BPE works within *pieces*, which are the matches of a family's regular expression. Each is
// written out here as a loop, which is several times as fast as a regex library, and has the
// Unicode version of `tokenizers`.
namespace weft::detail {

enum class Pattern { gpt2, llama3, qwen };

inline std::optional<Pattern> pattern_spelt(std::string_view regex) {
  constexpr std::string_view head =
      R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N})";
  constexpr std::string_view tail = R"(| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
  if (regex == R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)") {
    return Pattern::gpt2;
  }
  if (!regex.starts_with(head)) return std::nullopt;
  regex.remove_prefix(head.size());
  if (regex == tail) return Pattern::qwen;
  if (regex.starts_with("{1,3}") && regex.substr(5) == tail) return Pattern::llama3;
  return std::nullopt;
}

/// Finds the pieces of valid UTF-8.
class Pieces {
 public:
  Pieces(Pattern pattern, std::string_view text) : pattern_(pattern), text_(text) {}

  /// Of the piece that starts at `start`, which is inside the text.
  [[nodiscard]] std::size_t end_of(std::size_t start) const {
    if (text_[start] == '\'') {
      if (const std::size_t length = contraction(text_.substr(start + 1)))
        return start + 1 + length;
    }
    return pattern_ == Pattern::gpt2 ? end_in_gpt2(start) : end_in_llama3(start);
  }

 private:
  using Class = CharacterClass;

  struct Step {
    Class kind;
    std::size_t next;
  };

  static constexpr std::array<Class, 128> ascii_classes = [] {
    std::array<Class, 128> classes{};
    for (std::size_t code = 0; code < classes.size(); ++code) {
      classes[code] = Class::other;
      if ((code | 0x20U) >= 'a' && (code | 0x20U) <= 'z') classes[code] = Class::letter;
      if (code >= '0' && code <= '9') classes[code] = Class::number;
      if (code == ' ' || (code >= '\t' && code <= '\r')) classes[code] = Class::space;
    }
    return classes;
  }();

  [[nodiscard]] Step step(std::size_t at) const {
    const auto byte = static_cast<unsigned char>(text_[at]);
    if (byte < 0x80) return {ascii_classes[byte], at + 1};
    const Character character = first_character(text_.substr(at));
    return {class_of(character.code), at + character.bytes};
  }

  [[nodiscard]] bool is_line_end(std::size_t at) const {
    return text_[at] == '\n' || text_[at] == '\r';
  }

  [[nodiscard]] std::size_t end_of_run(std::size_t at, Class kind, int most = INT32_MAX) const {
    for (; at < text_.size() && most > 0; --most) {
      const Step next = step(at);
      if (next.kind != kind) break;
      at = next.next;
    }
    return at;
  }

  /// The length of the "s" or "ll" that `text` starts with, or 0.
  [[nodiscard]] std::size_t contraction(std::string_view text) const {
    const bool ignores_case = pattern_ != Pattern::gpt2;
    if (ignores_case && text.starts_with("\u017f")) return 2;  // the long s
    const auto same = [&](char given, char small) {
      return given == small || (ignores_case && given == small - 'a' + 'A');
    };
    for (const std::string_view ending : {"s", "t", "re", "ve", "m", "ll", "d"}) {
      if (std::ranges::equal(text.substr(0, ending.size()), ending, same)) return ending.size();
    }
    return 0;
  }

  /// The last of several spaces is left to what follows.
  [[nodiscard]] std::size_t end_of_spaces(std::size_t start, std::size_t end) const {
    if (end == text_.size()) return end;
    std::size_t last = end - 1;
    while (continues_character(text_[last])) --last;
    return last > start ? last : end;
  }

  [[nodiscard]] std::size_t end_in_gpt2(std::size_t start) const {
    const Step first = step(text_[start] == ' ' && start + 1 < text_.size() ? start + 1 : start);
    const std::size_t end = end_of_run(first.next, first.kind);
    return first.kind == Class::space ? end_of_spaces(start, end) : end;
  }

  [[nodiscard]] std::size_t end_in_llama3(std::size_t start) const {
    const Step first = step(start);
    if (first.kind == Class::letter) return end_of_run(first.next, Class::letter);
    if (first.kind == Class::number) {
      return end_of_run(first.next, Class::number, pattern_ == Pattern::llama3 ? 2 : 0);
    }
    const Step second = first.next < text_.size() ? step(first.next) : Step{Class::space, 0};
    if (second.kind == Class::letter && !is_line_end(start)) {
      return end_of_run(second.next, Class::letter);
    }
    if (first.kind == Class::other || (text_[start] == ' ' && second.kind == Class::other)) {
      std::size_t end = end_of_run(first.next, Class::other);
      while (end < text_.size() && is_line_end(end)) ++end;
      return end;
    }
    const std::size_t end = end_of_run(first.next, Class::space);
    for (std::size_t after = end; after > start; --after) {
      if (is_line_end(after - 1)) return after;
    }
    return end_of_spaces(start, end);
  }

  Pattern pattern_;
  std::string_view text_;
};

}  // namespace weft::detail
