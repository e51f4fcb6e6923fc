#include <charconv>
#include <map>
#include <set>

#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/text/join.hpp"
#include "weft/core/detail/text/spelling.hpp"
#include "weft/core/files.hpp"
#include "weft/data/detail/tokenizers/files/tokenizer_json.hpp"

// A tiktoken file has a line for each token: its bytes in base64, and its rank, which is its id.
// The expression and the special tokens are not in it.
namespace weft::detail::tokenizers {
namespace {

struct TiktokenEncoding {
  std::string_view name;
  std::string_view expression;

  /// A file of this many tokens is the published one, and has its special tokens.
  std::size_t size;
  std::vector<std::pair<std::string_view, std::int32_t>> specials;
};

const TiktokenEncoding& encoding_named(const std::filesystem::path& path, std::string_view given) {
  constexpr std::string_view end = "<|endoftext|>";
  static const std::vector<TiktokenEncoding> encodings{
      {"r50k", "gpt2", 50256, {{end, 50256}}},
      {"gpt2", "gpt2", 50256, {{end, 50256}}},
      {"p50k", "gpt2", 50280, {{end, 50256}}},
      {"cl100k",
       "cl100k",
       100256,
       {{end, 100257},
        {"<|fim_prefix|>", 100258},
        {"<|fim_middle|>", 100259},
        {"<|fim_suffix|>", 100260},
        {"<|endofprompt|>", 100276}}},
      {"o200k", "o200k", 199998, {{end, 199999}, {"<|endofprompt|>", 200018}}},
      {"llama3",
       "llama3",
       128000,
       {{"<|end_of_text|>", 128001},
        {"<|begin_of_text|>", 128000},
        {"<|start_header_id|>", 128006},
        {"<|end_header_id|>", 128007},
        {"<|eot_id|>", 128009}}},
      {"qwen", "qwen", 151643, {{end, 151643}, {"<|im_start|>", 151644}, {"<|im_end|>", 151645}}}};
  const std::string name = lower_case(given.empty() ? path.stem().string() : given);
  std::vector<std::string_view> names;
  for (const TiktokenEncoding& encoding : encodings) {
    if (name == encoding.name || name == fmt::format("{}_base", encoding.name)) return encoding;
    names.push_back(encoding.name);
  }
  bad_input(
      "'{}' is a tiktoken file, which needs an expression, and '{}' names none; give one of: {}",
      path.string(), name, join_text(names, ", "));
}

Vocabulary read_ranks(const std::filesystem::path& path) {
  const std::string text = read_text(path, max_file_bytes);
  Vocabulary ranks;
  std::set<std::int32_t> seen;
  for (std::int64_t number = 0; std::string_view line : split_at(text, '\n')) {
    ++number;
    line = without_blanks(line);
    if (line.empty()) continue;
    const std::size_t gap = std::min(line.find_first_of(" \t"), line.size());
    const std::optional<std::string> token = from_base64(line.substr(0, gap));
    const std::string_view digits = without_blanks(line.substr(gap));
    std::int32_t rank = -1;
    const bool is_whole = std::from_chars(digits.data(), digits.data() + digits.size(), rank).ptr ==
                          digits.data() + digits.size();
    if (!token || token->empty() || token->size() > 1024 || !is_whole || rank < 0 ||
        static_cast<std::size_t>(rank) + 1 >= max_ids) {
      bad_input(
          "'{}', line {}: this is not a token of up to 1024 bytes in base64, a space and a rank "
          "below 2^24; check that it is a tiktoken file",
          path.string(), number);
    }
    if (ranks.find(*token) >= 0 || !seen.insert(rank).second)
      bad_input("'{}', line {}: its token or its rank {} has come before; download it again",
                path.string(), number, rank);
    ranks.add(*token, rank);
  }
  for (int byte = 0; byte < 256; ++byte) {
    if (ranks.find(std::string(1, static_cast<char>(byte))) < 0)
      bad_input("'{}' has no token for the byte {}; download it again", path.string(), byte);
  }
  return ranks;
}

std::string byte_level(std::string_view bytes) {
  std::string token;
  append_byte_level(token, bytes);
  return token;
}

// tiktoken joins any two neighbours that make a token, that of the lowest rank first.
Json merges_of(const Vocabulary& ranks) {
  std::map<std::int32_t, std::string_view> in_order;
  ranks.for_each([&](const std::string& token, std::int32_t rank) { in_order[rank] = token; });
  Json merges = Json::array();
  for (const auto& [rank, token] : in_order) {
    for (std::size_t cut = 1; cut < token.size(); ++cut) {
      if (ranks.find(token.substr(0, cut)) >= 0 && ranks.find(token.substr(cut)) >= 0)
        merges.push_back(byte_level(token.substr(0, cut)) + ' ' + byte_level(token.substr(cut)));
    }
  }
  return merges;
}

}  // namespace

Json json_of_tiktoken(const std::filesystem::path& path, std::string_view expression) {
  const TiktokenEncoding& encoding = encoding_named(path, expression);
  const Vocabulary ranks = read_ranks(path);
  Json vocabulary;
  std::int32_t next_id = 0;
  ranks.for_each([&](const std::string& token, std::int32_t rank) {
    vocabulary[byte_level(token)] = rank;
    next_id = std::max(next_id, rank + 1);
  });
  auto specials = encoding.specials;
  if (vocabulary.size() != encoding.size) specials = {{specials[0].first, next_id}};
  Json added;
  for (const auto& [content, id] : specials) {
    vocabulary[std::string(content)] = id;  // since added tokens alone could leave no gaps
    added.push_back({{"id", id},
                     {"content", content},
                     {"special", true},
                     {"normalized", false},
                     {"single_word", false},
                     {"lstrip", false},
                     {"rstrip", false}});
  }
  const Json split{{"type", "Split"},
                   {"pattern", {{"Regex", Scanner::expression_named(encoding.expression)}}},
                   {"behavior", "Isolated"},
                   {"invert", false}};
  const Json bytes{{"type", "ByteLevel"},
                   {"add_prefix_space", false},
                   {"trim_offsets", false},
                   {"use_regex", false}};
  return {{"version", "1.0"},
          {"added_tokens", added},
          {"pre_tokenizer", {{"type", "Sequence"}, {"pretokenizers", {split, bytes}}}},
          {"decoder", bytes},
          {"model",
           {{"type", "BPE"},
            {"ignore_merges", true},
            {"vocab", std::move(vocabulary)},
            {"merges", merges_of(ranks)}}}};
}

}  // namespace weft::detail::tokenizers
