#include "support/tokens.hpp"

#include <nlohmann/json.hpp>
#include <numeric>

namespace weft::test {

using Json = nlohmann::json;

Ids counting(std::int64_t count, std::int64_t first) {
  Ids ids(static_cast<std::size_t>(count));
  std::iota(ids.begin(), ids.end(), first);
  return ids;
}

Ids all_of(const Tokens& tokens) {
  Ids ids(static_cast<std::size_t>(tokens.size()));
  tokens.read(0, ids);
  return ids;
}

Tokens tokens_in(const fs::path& path, const Ids& ids) {
  return open_tokens(write_file(path, stored_as<std::int32_t>(ids)), {.type = ElementType::i32});
}

std::string contents_of(const fs::path& folder) {
  std::string all;
  for (const std::string& name : names_in(folder))
    all.append(name).append(read_file(folder / name));
  return all;
}

std::string tokenizer_json(const std::vector<std::string>& merges, const std::string& changes) {
  Json vocabulary;
  for (int byte = 0, next = 256; byte < 256; ++byte) {
    const int code = (byte > 32 && byte < 127) || (byte > 160 && byte != 173) ? byte : next++;
    const std::string wide{static_cast<char>(0xc0 + code / 64),
                           static_cast<char>(0x80 + code % 64)};
    vocabulary[code < 128 ? std::string(1, static_cast<char>(code)) : wide] = byte;
  }
  for (std::string merge : merges) {
    std::erase(merge, ' ');
    vocabulary.emplace(merge, vocabulary.size());
  }
  Json json{{"added_tokens", {{{"id", vocabulary.size()}, {"content", "<|end|>"}}}},
            {"pre_tokenizer", {{"type", "ByteLevel"}, {"add_prefix_space", false}}},
            {"model", {{"type", "BPE"}, {"vocab", vocabulary}, {"merges", merges}}}};
  json.merge_patch(Json::parse(changes));
  return json.dump();
}

std::string llama3_splitting() {
  const std::string regex = R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3})"
                            R"(| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
  const Json split{{"type", "Split"}, {"pattern", {{"Regex", regex}}}, {"behavior", "Isolated"}};
  const Json bytes{{"type", "ByteLevel"}, {"use_regex", false}};
  return Json{{"normalizer", {{"type", "NFC"}}},
              {"pre_tokenizer", {{"type", "Sequence"}, {"pretokenizers", {split, bytes}}}}}
      .dump();
}

}  // namespace weft::test
