#include "weft/data/detail/tokenizers/stages/matchers.hpp"

#include <fmt/core.h>

#include <stdexcept>
#include <utility>

#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/text/utf8.hpp"

namespace weft::detail::tokenizers {

Matcher matcher_of(std::string literal) {
  return [literal = std::move(literal)](std::string_view text, std::vector<Range>& matches) {
    for (std::size_t at = 0; (at = text.find(literal, at)) != std::string_view::npos;
         at += literal.size())
      matches.push_back({at, at + literal.size()});
  };
}

Matcher read_matcher(const Config& config) {
  const Config pattern = config["pattern"];
  if (pattern.flag("String")) return matcher_of(pattern.text("String"));
  const std::string expression =
      pattern.json().contains("String") ? "" : pattern.json().at("Regex");
  try {
    return [regex = Regex(expression)](std::string_view text, std::vector<Range>& matches) {
      regex.find_all(text, matches);
    };
  } catch (const std::invalid_argument& error) {
    config.refuse(fmt::format("the expression '{:.200}' ({})", expression, error.what()));
  }
}

Matcher matcher_of_characters(bool (*test)(std::int32_t), bool takes_runs) {
  std::array<bool, 256> may_match{};
  for (std::size_t byte = 0; byte < may_match.size(); ++byte)
    may_match[byte] = byte >= 0x80 || test(static_cast<std::int32_t>(byte));
  return [=](std::string_view text, std::vector<Range>& matches) {
    for (std::size_t at = 0; at < text.size();) {
      if (!may_match[static_cast<unsigned char>(text[at])]) {
        ++at;
        continue;
      }
      const Character character = first_character(text.substr(at));
      const std::size_t begin = std::exchange(at, at + character.bytes);
      if (character.code >= 0x80 && !test(character.code)) continue;
      if (!takes_runs || matches.empty() || matches.back().end != begin)
        matches.push_back({begin, at});
      matches.back().end = at;
    }
  };
}

void check_growth(std::size_t bytes) {
  if (bytes > 64 << 20)
    bad_input("the tokenizer makes over 64 MiB of one stretch of text; check its replacements");
}

void append_replaced(std::string& out, std::string_view text, const Matcher& matcher,
                     std::string_view content) {
  thread_local std::vector<Range> matches;
  matches.clear();
  matcher(text, matches);
  std::size_t copied = 0;
  for (const Range& match : matches) {
    out.append(text.substr(copied, match.begin - copied)).append(content);
    copied = match.end;
    check_growth(out.size());
  }
  out += text.substr(copied);
}

void append_with_marks(std::string& out, std::string_view text, std::string_view mark) {
  std::array<char, 4> padded{};
  mark.copy(padded.data(), padded.size());
  const std::size_t before = out.size();
  out.resize(before + (text.size() + 1) * padded.size());
  char* end = out.data() + before;
  for (const char byte : text) {
    std::memcpy(end, padded.data(), padded.size());
    // Without a branch, which would often be mispredicted.
    const int is_space = static_cast<int>(byte == ' ');
    *end = static_cast<char>(byte + is_space * (padded[0] - ' '));
    end += 1 + is_space * (std::ssize(mark) - 1);
  }
  out.resize(static_cast<std::size_t>(end - out.data()));
}

std::size_t leading_spaces(std::string_view text) {
  std::size_t at = 0;
  while (at < text.size()) {
    const Character character = first_character(text.substr(at));
    if (!is_space(character.code)) break;
    at += character.bytes;
  }
  return at;
}

std::size_t trailing_spaces(std::string_view text) {
  std::size_t end = text.size();
  while (end > 0) {
    const std::size_t last = start_of_character(text, end - 1);
    if (!is_space(first_character(text.substr(last)).code)) break;
    end = last;
  }
  return text.size() - end;
}

Metaspace::Metaspace(const Config& config)
    : mark(config.text("replacement")),
      prepends(config.text("prepend_scheme",
                           config.flag("add_prefix_space", true) ? "always" : "never")) {
  if (mark.empty() || first_character(mark).bytes != mark.size())
    config.reject("the replacement of its Metaspace is not one character");
  if (prepends != "always" && prepends != "first" && prepends != "never")
    config.refuse("the prepend_scheme " + prepends);
}

}  // namespace weft::detail::tokenizers
