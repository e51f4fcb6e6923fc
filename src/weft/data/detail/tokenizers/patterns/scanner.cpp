#include "weft/data/detail/tokenizers/patterns/scanner.hpp"

#include <algorithm>
#include <array>

#include "weft/core/detail/text/utf8.hpp"
#include "weft/data/detail/tokenizers/patterns/unicode.hpp"

namespace weft::detail::tokenizers {
namespace {

/// The expressions that have `Rules::has_loop`, written out. That is several times as fast as
/// PCRE2.
class PieceLoop {
 public:
  PieceLoop(const Rules& rules, std::string_view text) : rules_(rules), text_(text) {}

  /// Of the piece that starts at `start`, which is inside the text.
  [[nodiscard]] std::size_t end_of(std::size_t start) const {
    if (text_[start] == '\'') {
      if (const std::size_t length = contraction(text_.substr(start + 1)))
        return start + 1 + length;
    }
    return rules_.is_gpt2 ? end_in_gpt2(start) : end_in_llama3(start);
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
    const bool ignores_case = !rules_.is_gpt2;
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
      return end_of_run(first.next, Class::number, rules_.digits - 1);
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
    if (rules_.is_cl100k && end == text_.size()) return end;
    for (std::size_t after = end; after > start; --after) {
      if (is_line_end(after - 1)) return after;
    }
    return end_of_spaces(start, end);
  }

  Rules rules_;
  std::string_view text_;
};

struct Family {
  std::string_view name;
  Rules rules;
  std::string expression;
};

const std::vector<Family>& families() {
  static const std::vector<Family> all = [] {
    const std::string endings = "(?i:'s|'t|'re|'ve|'m|'ll|'d)";
    const std::string before = R"([^\r\n\p{L}\p{N}]?)";
    const std::string capital = R"([\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}])";
    const std::string small = R"([\p{Ll}\p{Lm}\p{Lo}\p{M}])";
    const std::string blanks = R"(|\s*[\r\n]+|\s+(?!\S)|\s+)";
    const auto llama = [&](const char* number, const char* last_blanks = "") {
      return endings + "|" + before + R"(\p{L}+|)" + number + R"(| ?[^\s\p{L}\p{N}]+[\r\n]*)" +
             last_blanks + blanks;
    };
    const auto o200k = [&](const std::string& ending, const char* number) {
      return before + capital + "*" + small + "+" + ending + "|" + before + capital + "+" + small +
             "*" + ending + "|" + number + R"(| ?[^\s\p{L}\p{N}]+[\r\n/]*)" + blanks;
    };
    return std::vector<Family>{
        {"gpt2",
         {.is_gpt2 = true},
         R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)"},
        {"llama3", {}, llama(R"(\p{N}{1,3})")},
        {"cl100k", {.is_cl100k = true}, llama(R"(\p{N}{1,3})", R"(|\s+\z)")},
        {"qwen", {.digits = 1}, llama(R"(\p{N})")},
        {"qwen3.5",
         {.digits = 1, .has_loop = false},
         endings + "|" + before + R"([\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*)" + blanks},
        {"o200k", {.is_o200k = true, .has_loop = false}, o200k(endings + "?", R"(\p{N}{1,3})")},
        {"nemotron", {.digits = 1, .is_o200k = true, .has_loop = false}, o200k("", R"(\p{N})")}};
  }();
  return all;
}

template <class EndOf>
void cut_with(const Rules& rules, std::string_view text, std::size_t offset, Ends& ends,
              EndOf end_of) {
  for (std::size_t start = 0; start < text.size();) {
    const bool may_be_ascii =
        start + 2 < text.size() && ((text[start] | text[start + 1]) & 0x80) == 0;
    if (may_be_ascii) start = cut_ascii(rules, text, start, offset, ends);
    start = end_of(start);
    ends.add(offset + start);
  }
}

}  // namespace

Scanner::Scanner(const Rules& rules, std::string_view expression) : rules_(rules) {
  if (!rules.has_loop) regex_.emplace(expression);
}

std::optional<Scanner> Scanner::for_expression(std::string_view expression) {
  const auto family = std::ranges::find(families(), expression, &Family::expression);
  if (family == families().end()) return std::nullopt;
  return Scanner(family->rules, expression);
}

std::string Scanner::expression_named(std::string_view name) {
  return std::ranges::find(families(), name, &Family::name)->expression;
}

void Scanner::cut(std::string_view text, std::size_t offset, Ends& ends) const {
  if (regex_) {
    const Regex::Search search(*regex_, text);
    cut_with(rules_, text, offset, ends, [&](std::size_t start) {
      return search.from(start).value_or(Range{start, text.size()}).end;
    });
  } else {
    const PieceLoop loop(rules_, text);
    cut_with(rules_, text, offset, ends, [&](std::size_t start) { return loop.end_of(start); });
  }
}

}  // namespace weft::detail::tokenizers
