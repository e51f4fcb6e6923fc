#include "weft/data/detail/formats/tokenizer_json.hpp"

#include "weft/core/detail/encoding/checksum.hpp"
#include "weft/core/detail/encoding/json.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/io/file.hpp"
#include "weft/core/files.hpp"

namespace weft::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t max_file_bytes = 256 << 20;
constexpr int max_tokenizer_depth = 32;
constexpr std::int32_t max_ids = 1 << 24;
constexpr std::size_t max_added_bytes = 1024;

/// The file spells a byte as itself if that is visible, and the other 68 from U+0100 on.
constexpr std::array<int, 324> byte_of_stand_in = [] {
  std::array<int, 324> bytes{};
  std::size_t next = 256;
  for (int byte = 0; byte < 256; ++byte) {
    const bool is_visible = (byte > 32 && byte < 127) || (byte > 160 && byte != 173);
    bytes[static_cast<std::size_t>(byte)] = is_visible ? byte : -1;
    if (!is_visible) bytes[next++] = byte;
  }
  return bytes;
}();

/// Nothing if the token has a character that stands for no byte.
std::optional<std::string> bytes_of(std::string_view token) {
  std::string bytes;
  while (!token.empty()) {
    const Character character = first_character(token);
    const auto code = static_cast<std::size_t>(character.code);
    if (code >= byte_of_stand_in.size() || byte_of_stand_in[code] < 0) return std::nullopt;
    bytes += static_cast<char>(byte_of_stand_in[code]);
    token.remove_prefix(character.bytes);
  }
  return bytes;
}

const Json& member(const Json& object, const char* key) {
  static const Json null;
  const auto found = object.find(key);
  return found == object.end() ? null : *found;
}

/// Neither absent, null, false, 0 nor "".
bool is_set(const Json& object, const char* key) {
  const Json& value = member(object, key);
  return !value.is_null() && value != false && value != 0 && value != Json("");
}

std::string type_of(const Json& step) {
  return step.value("type", "");
}

/// The steps of a stage, which is null, one step, or a Sequence with them under `list`.
std::vector<const Json*> steps_of(const Json& stage, const char* list) {
  if (stage.is_null()) return {};
  if (type_of(stage) != "Sequence") return {&stage};
  std::vector<const Json*> steps;
  for (const Json& part : stage.at(list)) {
    std::ranges::copy(steps_of(part, list), std::back_inserter(steps));
  }
  return steps;
}

class Reader {
 public:
  explicit Reader(BpeModel& model) : model_(model) {}

  void read(const Json& json) {
    const Json& bpe = json.at("model");
    check_model(bpe);
    for (const Json* step : steps_of(member(json, "normalizer"), "normalizers")) {
      if (type_of(*step) != "NFC") refuse("the normalizer " + type_of(*step));
      model_.composes = true;
    }
    read_pre_tokenizer(steps_of(member(json, "pre_tokenizer"), "pretokenizers"));
    read_vocabulary(bpe.at("vocab"));
    read_merges(bpe.at("merges"));
    for (const Json& token : member(json, "added_tokens")) read_added_token(token);
    for (const Json* step : steps_of(member(json, "post_processor"), "processors")) {
      if (type_of(*step) != "ByteLevel") read_template(*step);
    }
  }

 private:
  [[noreturn]] void refuse(const std::string& what) const {
    bad_input(
        "'{}' has {:.300}, which Weft does not support. It reads the byte-level BPE of the GPT-2, "
        "GPT-NeoX, Llama-3 and Qwen families; for others, tokenize elsewhere and give it token "
        "files",
        model_.path.string(), what);
  }

  [[noreturn]] void reject(const std::string& reason) const {
    bad_input("'{}' is damaged: {:.300}; download it again", model_.path.string(), reason);
  }

  void check_model(const Json& bpe) {
    // Old files do not name their model.
    std::string type = type_of(bpe);
    if (type.empty() && bpe.contains("merges")) type = "BPE";
    if (type.empty()) type = bpe.contains("unk_id") ? "Unigram" : "WordPiece or WordLevel";
    if (type != "BPE") refuse("the model " + type);
    if (is_set(bpe, "byte_fallback")) refuse("SentencePiece's kind of BPE (byte_fallback)");
    for (const char* key : {"dropout", "continuing_subword_prefix", "end_of_word_suffix"}) {
      if (is_set(bpe, key)) refuse(fmt::format("BPE with {}", key));
    }
    model_.ignores_merges = is_set(bpe, "ignore_merges");
  }

  void read_pre_tokenizer(const std::vector<const Json*>& steps) {
    std::string names;
    for (const Json* step : steps) names += (names.empty() ? "" : ", ") + type_of(*step);
    if (names != "ByteLevel" && names != "Split, ByteLevel") {
      refuse(names.empty() ? "no pre-tokenizer" : "the pre-tokenizer " + names);
    }
    if (is_set(*steps.back(), "add_prefix_space")) refuse("ByteLevel with add_prefix_space");
    const bool uses_regex = steps.back()->value("use_regex", true);
    if (uses_regex != (steps.size() == 1)) {
      refuse(fmt::format("the pre-tokenizer {} with use_regex {}", names, uses_regex));
    }
    if (uses_regex) return;
    const Json& split = *steps[0];
    const auto pattern = pattern_spelt(split.at("pattern").value("Regex", ""));
    // Every character is in some match, so keeping only the matches comes to the same.
    const bool keeps_matches = split.at("behavior") == "Isolated" ||
                               (split.at("behavior") == "Removed" && is_set(split, "invert"));
    if (!pattern || !keeps_matches) refuse("the pre-tokenizer " + split.dump());
    model_.pattern = *pattern;
  }

  [[nodiscard]] std::int32_t checked_id(const Json& id, std::size_t limit) const {
    if (!id.is_number_unsigned() ||
        id.get<std::uint64_t>() >= std::min<std::size_t>(limit, max_ids)) {
      reject(fmt::format("it has the id {}, which is out of range", id.dump()));
    }
    return id.get<std::int32_t>();
  }

  void name(std::int32_t id, std::string bytes) {
    const auto place = static_cast<std::size_t>(id);
    if (place >= model_.bytes_of_id.size()) model_.bytes_of_id.resize(place + 1);
    model_.bytes_of_id[place] = std::move(bytes);
  }

  void read_vocabulary(const Json& vocabulary) {
    if (!vocabulary.is_object()) reject("its vocab is not an object");
    ids_.reserve(vocabulary.size());
    model_.id_of_bytes.reserve(vocabulary.size());
    for (const auto& [token, value] : vocabulary.get_ref<const Json::object_t&>()) {
      const std::int32_t id = checked_id(value, 2 * vocabulary.size() + 65536);
      ids_.emplace(token, id);
      const std::optional<std::string> bytes = bytes_of(token);
      if (bytes) model_.id_of_bytes.emplace(*bytes, id);
      name(id, bytes.value_or(token));
    }
    next_added_id_ = static_cast<std::int32_t>(vocabulary.size());
    for (std::size_t byte = 0; byte < 256; ++byte) {
      const auto found = model_.id_of_bytes.find(std::string(1, static_cast<char>(byte)));
      if (found != model_.id_of_bytes.end()) {
        model_.id_of_byte[byte] = found->second;
      } else if (byte != 0xc0 && byte != 0xc1 && byte < 0xf5) {  // which UTF-8 never has
        refuse(fmt::format("a vocabulary without the byte {}", byte));
      }
    }
  }

  void read_merges(const Json& list) {
    const auto id_of = [&](const std::string& token) {
      const auto found = ids_.find(token);
      if (found == ids_.end()) reject(fmt::format("a merge has '{}', which is no token", token));
      return found->second;
    };
    std::vector<Merges::Merge> merges;
    for (const Json& merge : list) {
      std::string left = merge.is_string() ? merge : merge.at(0);
      std::string right;
      if (merge.is_string()) {
        if (left.starts_with("#version")) continue;
        const std::size_t space = left.find(' ');
        right = left.substr(space + 1);
        left = left.substr(0, space == std::string::npos ? 0 : space);
      } else {
        right = merge.at(1);
      }
      merges.push_back({id_of(left), id_of(right), static_cast<std::int32_t>(merges.size()),
                        id_of(left + right)});
    }
    model_.merges = Merges(merges);
  }

  void read_added_token(const Json& token) {
    const auto& content = token.at("content").get_ref<const std::string&>();
    if (content.empty()) return;
    if (content.size() > max_added_bytes) refuse("an added token of over 1024 bytes");
    for (const char* key : {"lstrip", "rstrip", "single_word"}) {
      if (is_set(token, key)) refuse(fmt::format("the added token '{}' with {}", content, key));
    }
    // `tokenizers` numbers them itself, and only warns when the file disagrees.
    const std::int32_t id = ids_.try_emplace(content, next_added_id_).first->second;
    next_added_id_ = std::max(next_added_id_, id + 1);
    if (checked_id(token.at("id"), max_ids) != id) {
      reject(fmt::format("the added token '{}' has the id {}, but its place makes it {}", content,
                         token.at("id").dump(), id));
    }
    name(id, content);
    model_.added_ids.insert(id);
    std::string storage;
    if (is_set(token, "normalized")) {
      model_.normal_tokens.add(model_.composes ? composed(content, storage) : content, id);
    } else {
      model_.raw_tokens.add(content, id);
    }
  }

  void read_template(const Json& step) {
    if (type_of(step) != "TemplateProcessing") refuse("the post-processor " + type_of(step));
    if (std::exchange(has_template_, true)) refuse("two templates");
    int texts = 0;
    for (const Json& part : step.at("single")) {
      if (part.contains("Sequence")) {
        ++texts;
        continue;
      }
      const std::string token = part.at("SpecialToken").at("id");
      auto& ids = texts == 0 ? model_.before_text : model_.after_text;
      for (const Json& id : step.at("special_tokens").at(token).at("ids")) {
        if (ids.size() == 1024) refuse("a template of over 1024 tokens");
        ids.push_back(checked_id(id, model_.bytes_of_id.size()));
      }
    }
    if (texts != 1) refuse(fmt::format("a template that has the text {} times", texts));
  }

  BpeModel& model_;
  std::unordered_map<std::string_view, std::int32_t> ids_;  // by their spelling in the file
  std::int32_t next_added_id_ = 0;
  bool has_template_ = false;
};

Json read_config(const fs::path& path, std::vector<std::string>* warnings) {
  return path_exists(path) ? parse_json(read_text(path, max_file_bytes), path,
                                        {.max_depth = max_tokenizer_depth, .warnings = warnings})
                           : Json();
}

}  // namespace

BpeModel read_tokenizer(const fs::path& path) {
  if (path.extension() == ".model") {
    bad_input("'{}' is a SentencePiece or tiktoken model, which Weft does not support; give a {}",
              path.string(), tokenizer_name);
  }
  BpeModel model;
  model.path = path;
  model.text = read_text(path, max_file_bytes);
  const Json json =
      parse_json(model.text, path, {.max_depth = max_tokenizer_depth, .warnings = &model.warnings});
  model.checksum = checksum(json.dump());
  try {
    Reader(model).read(json);
  } catch (const Json::exception& error) {
    bad_input("'{}' is not a {} of Hugging Face's ({:.300}); check the path", path.string(),
              tokenizer_name, error.what());
  }
  return model;
}

std::optional<std::int32_t> id_of_token(const BpeModel& model, std::string_view token) {
  for (const AddedTokens* added : {&model.raw_tokens, &model.normal_tokens}) {
    const auto match = added->longest_at(token, 0);
    if (match && match->length == token.size()) return match->id;
  }
  const std::optional<std::string> bytes = bytes_of(token);
  const auto found = bytes ? model.id_of_bytes.find(*bytes) : model.id_of_bytes.end();
  return found == model.id_of_bytes.end() ? std::nullopt : std::optional(found->second);
}

std::optional<std::int32_t> read_eos(const BpeModel& model, std::vector<std::string>* warnings) {
  const auto refuse = [&](const fs::path& config, const Json& eos) {
    bad_input(
        "'{}' gives {:.300} as the end of a text, and '{}' has no such token; name a separator",
        config.string(), eos.dump(), model.path.string());
  };
  const fs::path folder = model.path.parent_path();
  fs::path config = folder / "tokenizer_config.json";
  const auto checked = [&](std::int32_t id) {
    const std::string& text = model.bytes_of_id[static_cast<std::size_t>(id)];
    if (warnings != nullptr && !model.added_ids.contains(id)) {
      warnings->push_back(
          fmt::format("'{}' gives the id {} as the end of a text, but in '{}' that is the ordinary "
                      "token '{:.100}', "
                      "and no special one; unless documents are to end with it, name a separator",
                      config.string(), id, model.path.string(), text));
    }
    return id;
  };
  if (const Json eos = member(read_config(config, warnings), "eos_token"); !eos.is_null()) {
    const Json& token = eos.is_object() ? member(eos, "content") : eos;
    const auto id = token.is_string() ? id_of_token(model, token.get<std::string>()) : std::nullopt;
    if (!id) refuse(config, token);
    return checked(id.value());
  }
  for (const char* name : {"generation_config.json", "config.json"}) {
    config = folder / name;
    const Json eos = member(read_config(config, warnings), "eos_token_id");
    if (eos.empty()) continue;
    const Json& id = eos.front();  // of a number, that is itself
    if (!id.is_number_unsigned() || id.get<std::uint64_t>() >= model.bytes_of_id.size()) {
      refuse(config, id);
    }
    return checked(id.get<std::int32_t>());
  }
  return std::nullopt;
}

}  // namespace weft::detail
