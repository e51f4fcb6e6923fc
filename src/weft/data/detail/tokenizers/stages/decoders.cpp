#include "weft/data/detail/tokenizers/stages/decoders.hpp"

#include <charconv>
#include <utility>

#include "weft/core/detail/text/join.hpp"
#include "weft/core/detail/text/utf8.hpp"
#include "weft/data/detail/tokenizers/models/vocabulary.hpp"
#include "weft/data/detail/tokenizers/stages/matchers.hpp"

namespace weft::detail::tokenizers {
namespace {

using Texts = std::vector<std::string>;

void replace_in(std::string& token, const Matcher& matcher, std::string_view content) {
  append_replaced(token, std::exchange(token, {}), matcher, content);
}

/// From a rule for one token, which is told its place.
TokenDecoder by_token(std::function<void(std::string&, bool is_first, bool is_last)> rule) {
  return [rule = std::move(rule)](Texts& tokens) {
    for (std::string& token : tokens)
      rule(token, &token == &tokens.front(), &token == &tokens.back());
  };
}

void decode_bytes(std::string& token, bool /*is_first*/, bool /*is_last*/) {
  if (token.size() != 6 || !token.starts_with("<0x") || token[5] != '>') return;
  unsigned char byte = 0;
  if (std::from_chars(&token[3], &token[5], byte, 16).ptr == &token[5])
    token.assign(1, static_cast<char>(byte));
}

TokenDecoder word_piece_decoder(const Config& config) {
  std::vector<std::pair<Matcher, std::string>> tidying;
  if (config.flag("cleanup", true)) {
    for (const std::string ending :
         {".", "?", "!", ",", "' ", "n't", "'m", "do not", "'s", "'ve", "'re"}) {
      const std::string tidy = ending == "do not" ? " don't" : ending;
      tidying.emplace_back(matcher_of(' ' + ending), ending == "' " ? "'" : tidy);
    }
  }
  return by_token(
      [tidying, prefix = config.text("prefix", "##")](std::string& token, bool is_first, bool) {
        if (!is_first)
          token = token.starts_with(prefix) ? token.substr(prefix.size()) : ' ' + token;
        for (const auto& [matcher, tidy] : tidying) replace_in(token, matcher, tidy);
      });
}

TokenDecoder strip_decoder(const Config& config) {
  return by_token([content = config.text("content"), start = config.json().value("start", 0U),
                   stop = config.json().value("stop", 0U)](std::string& token, bool, bool) {
    if (content.empty()) return;
    for (unsigned count = 0; count < start && token.starts_with(content); ++count)
      token.erase(0, content.size());
    for (unsigned count = 0; count < stop && token.ends_with(content); ++count)
      token.resize(token.size() - content.size());
  });
}

TokenDecoder read_decoder(const Config& config) {
  const std::string type = config.type();
  if (type == "WordPiece") return word_piece_decoder(config);
  if (type == "Strip") return strip_decoder(config);
  if (type == "ByteFallback") return by_token(decode_bytes);
  if (type == "Fuse") return [](Texts& tokens) { tokens = {join_text(tokens, "")}; };
  if (type == "ByteLevel")
    return by_token(
        [](std::string& token, bool, bool) { token = bytes_of(token).value_or(token); });
  if (type == "Replace") {
    return by_token([matcher = read_matcher(config), needs_text = !config["pattern"].flag("String"),
                     content = config.text("content")](std::string& token, bool, bool) {
      if (!needs_text || is_utf8(token)) replace_in(token, matcher, content);
    });
  }
  if (type == "Metaspace") {
    const Metaspace metaspace(config);
    return by_token([marks = matcher_of(metaspace.mark), prepends = metaspace.prepends != "never"](
                        std::string& token, bool is_first, bool) {
      replace_in(token, marks, is_first && prepends ? "" : " ");
    });
  }
  if (type != "BPEDecoder" || !config.flag("suffix")) config.refuse_type("decoder");
  return by_token(
      [suffixes = matcher_of(config.text("suffix"))](std::string& token, bool, bool is_last) {
        replace_in(token, suffixes, is_last ? "" : " ");
      });
}

}  // namespace

std::vector<TokenDecoder> read_decoders(const Config& config, bool has_bytes) {
  if (config.json().is_null() && !has_bytes)
    return {[](Texts& tokens) { tokens = {join_text(tokens, " ")}; }};
  std::vector<TokenDecoder> steps;
  try {
    for (const Config& step : config.steps("decoders")) {
      if (!has_bytes || step.type() != "ByteLevel") steps.push_back(read_decoder(step));
    }
  } catch (const Error& refusal) {
    return {[refusal](Texts&) { throw Error(refusal); }};
  }
  return steps;
}

}  // namespace weft::detail::tokenizers
