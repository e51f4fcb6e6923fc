#include "weft/data/detail/tokenizers/stages/pre_tokenizers.hpp"

#include <algorithm>

#include "weft/data/detail/tokenizers/models/vocabulary.hpp"
#include "weft/data/detail/tokenizers/stages/matchers.hpp"

namespace weft::detail::tokenizers {
namespace {

/// What becomes of the matches.
enum class Behavior { removed, isolated, merged_with_previous, merged_with_next, contiguous };

Behavior read_behavior(const Config& config) {
  constexpr std::array<std::string_view, 5> names{"Removed", "Isolated", "MergedWithPrevious",
                                                  "MergedWithNext", "Contiguous"};
  const std::string name = config.text("behavior", "Isolated");
  const auto* const found = std::ranges::find(names, name);
  if (found == names.end()) config.refuse("the behavior " + name);
  return static_cast<Behavior>(found - names.begin());
}

bool joins(Behavior behavior, bool first_is_match, bool second_is_match) {
  if (behavior == Behavior::merged_with_previous) return !first_is_match && second_is_match;
  if (behavior == Behavior::merged_with_next) return first_is_match && !second_is_match;
  return behavior == Behavior::contiguous && first_is_match == second_is_match;
}

/// A piece is a row of matches and the gaps between them. `inverts` swaps their roles.
PreTokenizer splitter(Matcher matcher, Behavior behavior, bool inverts = false) {
  return [=, matcher = std::move(matcher)](std::string_view piece, Pieces& out) {
    thread_local std::vector<Range> matches;
    matches.clear();
    matcher(piece, matches);
    std::size_t copied = 0;  // or removed
    std::size_t open = 0;    // where the next piece begins
    std::size_t at = 0;
    bool was_match = false;
    const auto take = [&](std::size_t end, bool is_match) {
      if (at > open && !joins(behavior, was_match, is_match)) {
        out.ends.add(out.text.size() + at - copied);
        open = at;
      }
      if (behavior == Behavior::removed && is_match) {
        out.text += piece.substr(copied, at - copied);
        if (end > 0 && out.text.empty()) out.starts_text = false;
        copied = open = end;
      }
      at = end;
      was_match = is_match;
    };
    for (const Range& match : matches) {
      if (match.begin > at) take(match.begin, inverts);
      take(match.end, !inverts);
    }
    if (at < piece.size()) take(piece.size(), inverts);
    out.text += piece.substr(copied);
    if (open < piece.size()) out.ends.add(out.text.size());
  };
}

PreTokenizer scanning(Scanner scanner) {
  return [scanner = std::move(scanner)](std::string_view piece, Pieces& out) {
    const std::size_t offset = out.text.size();
    out.text += piece;
    out.reserve_slack();
    scanner.cut(std::string_view(out.text).substr(offset), offset, out.ends);
  };
}

void add_prefix_space(std::string_view piece, Pieces& out) {
  if (!piece.starts_with(' ')) out.text += ' ';
  out.add(piece);
}

void add_byte_level(const Config& config, bool leaves_bytes, std::vector<PreTokenizer>& steps) {
  if (config.flag("add_prefix_space")) steps.emplace_back(add_prefix_space);
  if (std::optional<Scanner> scanner = scanner_of(config))
    steps.push_back(scanning(std::move(*scanner)));
  if (leaves_bytes) return;
  steps.emplace_back([](std::string_view piece, Pieces& out) {
    append_byte_level(out.text, piece);
    out.ends.add(out.text.size());
  });
}

void add_metaspace(const Config& config, std::vector<PreTokenizer>& steps) {
  const Metaspace metaspace(config);
  steps.emplace_back([mark = metaspace.mark, always = metaspace.prepends == "always",
                      first = metaspace.prepends == "first"](std::string_view piece, Pieces& out) {
    const bool prepends = always || (first && out.starts_text && out.text.empty());
    if (prepends && !piece.starts_with(' ') && !piece.starts_with(mark)) out.text += mark;
    append_with_marks(out.text, piece, mark);
    out.ends.add(out.text.size());
  });
  if (config.flag("split", true)) steps.push_back(cut_before(metaspace.mark, {}));
}

PreTokenizer read_splitter(const Config& config) {
  const std::string type = config.type();
  if (type == "Split") {
    if (std::optional<Scanner> scanner = scanner_of(config)) return scanning(std::move(*scanner));
    return splitter(read_matcher(config), read_behavior(config), config.flag("invert"));
  }
  if (type == "Digits")
    return splitter(matcher_of_characters(is_numeric, !config.flag("individual_digits")),
                    Behavior::isolated);
  if (type == "Punctuation")
    return splitter(matcher_of_characters(is_punctuation, false), read_behavior(config));
  if (type == "CharDelimiterSplit" && config.flag("delimiter"))
    return splitter(matcher_of(config.text("delimiter")), Behavior::removed);
  config.refuse_type("pre-tokenizer");
}

}  // namespace

std::vector<PreTokenizer> read_pre_tokenizers(const std::vector<Config>& steps, bool leaves_bytes) {
  std::vector<PreTokenizer> all;
  for (const Config& step : steps) {
    const std::string type = step.type();
    if (type == "ByteLevel") {
      add_byte_level(step, leaves_bytes && &step == &steps.back(), all);
    } else if (type == "PrefixSpace") {
      all.emplace_back(add_prefix_space);
    } else if (type == "Metaspace") {
      add_metaspace(step, all);
    } else if (type == "WhitespaceSplit" || type == "Whitespace" || type == "BertPreTokenizer") {
      all.push_back(splitter(matcher_of_characters(is_space, true), Behavior::removed));
      if (type == "Whitespace")
        all.push_back(splitter(matcher_of_characters(is_word_character, true), Behavior::isolated));
      if (type == "BertPreTokenizer")
        all.push_back(splitter(matcher_of_characters(is_punctuation, false), Behavior::isolated));
    } else {
      all.push_back(read_splitter(step));
    }
  }
  return all;
}

std::optional<Scanner> scanner_of(const Config& step) {
  if (step.type() == "ByteLevel" && step.flag("use_regex", true))
    return Scanner::for_expression(Scanner::expression_named("gpt2"));
  if (step.type() != "Split") return std::nullopt;
  // Every character is in some match, so keeping only the matches comes to the same.
  const Behavior behavior = read_behavior(step);
  const bool keeps_matches =
      behavior == Behavior::isolated || (behavior == Behavior::removed && step.flag("invert"));
  return keeps_matches ? Scanner::for_expression(step["pattern"].text("Regex")) : std::nullopt;
}

PreTokenizer cut_before(std::string mark, const std::bitset<256>& joining) {
  return [mark = std::move(mark), joining](std::string_view piece, Pieces& out) {
    // Without a branch, first all places that have the mark's first byte.
    std::uint32_t* const places = out.ends.room_for(piece.size());
    std::size_t count = 0;
    for (std::size_t at = 1; at + mark.size() <= piece.size(); ++at) {
      places[count] = static_cast<std::uint32_t>(at);
      count += static_cast<std::size_t>(piece[at] == mark[0]);
    }
    std::size_t kept = 0;
    for (const std::size_t at : std::span(places, count)) {
      bool cuts = !joining[static_cast<unsigned char>(piece[at - 1])];
      for (std::size_t byte = 1; byte < mark.size(); ++byte) cuts &= piece[at + byte] == mark[byte];
      places[kept] = static_cast<std::uint32_t>(out.text.size() + at);
      kept += static_cast<std::size_t>(cuts);
    }
    out.ends.grow(kept);
    out.add(piece);
  };
}

}  // namespace weft::detail::tokenizers
