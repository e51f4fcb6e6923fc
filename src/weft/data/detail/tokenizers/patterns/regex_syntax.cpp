#include <fmt/core.h>

#include <stdexcept>
#include <utility>

#include "weft/core/detail/text/join.hpp"
#include "weft/data/detail/tokenizers/patterns/regex.hpp"

namespace weft::detail::tokenizers {
namespace {

// Oniguruma's `\w`. PCRE2's lacks the marks, and has more numbers.
constexpr std::string_view word_characters =
    R"(\p{L}\p{M}\p{Nd}\p{Nl}\p{Pc}\x{24b6}-\x{24e9}\x{1f130}-\x{1f149}\x{1f150}-\x{1f169}\x{1f170}-\x{1f189})";

class Translation {
 public:
  explicit Translation(std::string_view expression) : rest_(expression) {}

  std::string whole() {
    std::string out;
    while (!rest_.empty()) {
      if (rest_.starts_with("(?m") || rest_.starts_with("(?x"))
        refuse("the flag " + std::string(rest_.substr(0, 3)));
      if (skip("[")) {
        out += bracket(0);
      } else if (rest_[0] == '{') {
        repeat(out);
      } else if (rest_[0] == '\\') {
        const Item item = escape();
        const bool is_word = item.text == word_characters;
        // Outside brackets, Oniguruma counts the fractions and superscripts of Latin-1 as well.
        out += item.is_list ? fmt::format("[{}{}{}]", item.is_negated ? "^" : "", item.text,
                                          is_word ? R"(\xb2\xb3\xb9\xbc-\xbe)" : "")
                            : item.text;
      } else {
        out += take(1);
      }
    }
    return out;
  }

 private:
  struct Item {
    std::string text;
    bool is_list = false;  // of characters, for use in brackets
    bool is_negated = false;
  };

  [[noreturn]] static void refuse(const std::string& what) { throw std::invalid_argument(what); }

  bool skip(std::string_view prefix) {
    if (!rest_.starts_with(prefix)) return false;
    rest_.remove_prefix(prefix.size());
    return true;
  }

  std::string take(std::size_t count) {
    if (count == 0 || count > rest_.size()) refuse("it ends too soon");
    return std::string(std::exchange(rest_, rest_.substr(count)).substr(0, count));
  }

  /// After `{1,3}`, a plus repeats again, where PCRE2 would take it as possessive.
  void repeat(std::string& out) {
    const std::size_t end = rest_.find_first_not_of("0123456789,", 1);
    if (end == 1 || end == std::string_view::npos || rest_[end] != '}') {
      out += take(1);
      return;
    }
    std::string bounds = take(end + 1);
    if (bounds[1] == ',') bounds.insert(1, "0");
    if (skip("+")) {
      if (!bounds.starts_with("{1,")) refuse("the repeat " + bounds + "+");
      bounds = "+";
    }
    out += bounds;
  }

  Item escape() {
    const std::string start = take(2);
    const char letter = start[1];
    if (letter == 'w' || letter == 'W') return {std::string(word_characters), true, letter == 'W'};
    if (letter == 'h' || letter == 'H') return {"0-9a-fA-F", true, letter == 'H'};
    if (letter == 'u') return {"\\x{" + take(4) + "}"};
    if (letter == 'v') return {"\\x0b"};
    if (letter == 'K' || letter == 'G') refuse("the escape " + start);
    if (!rest_.starts_with('{') || (letter != 'p' && letter != 'P' && letter != 'x'))
      return {start};
    std::string name = take(rest_.find('}') + 1);
    // PCRE2 would count the punctuation that these scripts share.
    for (const char* script : {"{Han}", "{Hiragana}", "{Katakana}", "{Hangul}"}) {
      if (name == script) name.insert(1, "sc:");
    }
    return {start + name};
  }

  /// After the "[". PCRE2 has neither nested brackets nor "&&", so those become lookaheads.
  std::string bracket(int depth) {
    if (depth == 16) refuse("brackets that nest over 16 deep");
    const bool is_negated = skip("^");
    std::string conditions;
    std::string list = skip("]") ? "\\]" : "";
    std::vector<std::string> choices;
    const auto any_choice = [&] {
      if (!list.empty()) choices.push_back('[' + std::exchange(list, "") + ']');
      return "(?:" + join_text(std::exchange(choices, {}), "|") + ")";
    };
    while (!skip("]")) {
      if (skip("&&")) {
        conditions += "(?=" + any_choice() + ")";
      } else if (rest_.starts_with("[:") && rest_.find(":]") < 10) {
        list += take(rest_.find(":]") + 2);
      } else if (skip("[")) {
        choices.push_back(bracket(depth + 1));
      } else if (!rest_.starts_with('\\')) {
        list += skip("^") ? "\\^" : take(1);
      } else if (const Item item = escape(); item.is_negated) {
        choices.push_back("[^" + item.text + ']');
      } else {
        list += item.text;
      }
    }
    if (conditions.empty() && choices.empty()) return (is_negated ? "[^" : "[") + list + ']';
    const std::string set = conditions + any_choice();
    return is_negated ? "(?:(?!" + set + R"()[\s\S]))" : "(?:" + set + ")";
  }

  std::string_view rest_;
};

}  // namespace

std::string in_pcre2_syntax(std::string_view expression) {
  return Translation(expression).whole();
}

}  // namespace weft::detail::tokenizers
