#include "weft/data/detail/tokenizers/files/tokenizer_json.hpp"

#include <utility>

#include "weft/core/detail/encoding/checksum.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/text/spelling.hpp"
#include "weft/core/files.hpp"

namespace weft::detail::tokenizers {
namespace {

constexpr std::size_t max_added_bytes = 1024;
constexpr std::string_view sentencepiece_space = "\u2581";

class PipelineReader {
 public:
  PipelineReader(const Config& file, Pipeline& pipeline)
      : file_(file),
        pipeline_(pipeline),
        cutting_(file["pre_tokenizer"].steps("pretokenizers")),
        has_bytes_(std::ranges::count(cutting_, "ByteLevel", &Config::type) > 0) {}

  void read() {
    static_cast<void>(file_.json().at("model").at("vocab"));  // first, for a file of another kind
    // It saves time to leave ByteLevel's spelling to the few pieces that reach the model.
    const bool takes_bytes =
        has_bytes_ && cutting_.back().type() == "ByteLevel" && model_type(file_["model"]) == "BPE";
    pipeline_.normalizers = read_normalizers(file_["normalizer"]);
    pipeline_.pre_tokenizers = read_pre_tokenizers(cutting_, takes_bytes);
    pipeline_.model = read_model(file_["model"], takes_bytes);
    cut_into_words();
    pipeline_.can_cut_before_space = words_are_independent();

    pipeline_.model->vocabulary.for_each([&](const std::string& token, std::int32_t id) {
      name(id, has_bytes_ ? bytes_of(token).value_or(token) : token);
    });
    next_added_id_ = static_cast<std::int32_t>(pipeline_.model->size);
    for (const Json& token : file_["added_tokens"].json())
      read_added_token({token, pipeline_.path});
    for (const Config& step : file_["post_processor"].steps("processors")) {
      if (step.type() != "ByteLevel") read_post_processor(step);
    }
    pipeline_.decoders = read_decoders(file_["decoder"], has_bytes_);
  }

 private:
  /// SentencePiece's BPE takes a whole text as one piece. Words can be remembered, and merge
  /// faster.
  void cut_into_words() {
    if (const auto joining = pipeline_.model->joins_before(sentencepiece_space))
      pipeline_.pre_tokenizers.push_back(cut_before(std::string(sentencepiece_space), *joining));
    if (pipeline_.pre_tokenizers.empty())
      pipeline_.pre_tokenizers.emplace_back(
          [](std::string_view piece, Pieces& out) { out.add(piece); });
  }

  [[nodiscard]] bool words_are_independent() const {
    const std::vector<Config> normalizers = file_["normalizer"].steps("normalizers");
    return pipeline_.pre_tokenizers.size() == 1 && has_bytes_ && scanner_of(cutting_[0]) &&
           std::ranges::count(normalizers, "NFC", &Config::type) == std::ssize(normalizers);
  }

  void name(std::int32_t id, std::string token) {
    const auto place = static_cast<std::size_t>(id);
    if (place >= pipeline_.token_of_id.size()) pipeline_.token_of_id.resize(place + 1);
    pipeline_.token_of_id[place] = std::move(token);
  }

  void read_added_token(const Config& token) {
    const std::string content = token.json().at("content");
    if (content.empty()) return;
    if (content.size() > max_added_bytes) token.refuse("an added token of over 1024 bytes");
    // `tokenizers` numbers them itself, and only warns when the file disagrees.
    const std::int32_t id = pipeline_.id_of(content).value_or(next_added_id_);
    next_added_id_ = std::max(next_added_id_, id + 1);
    if (token.checked_id(token.json().at("id"), max_ids) != id) {
      token.reject(fmt::format("the added token '{}' has the id {}, but its place makes it {}",
                               content, token["id"].json().dump(), id));
    }
    pipeline_.added.add(content, id);

    std::array<std::string, 2> storage;
    const bool is_normal = token.flag("normalized");
    const std::string_view sought =
        is_normal ? normalized(pipeline_.normalizers, content, storage) : content;
    (is_normal ? pipeline_.normal_tokens : pipeline_.raw_tokens)
        .add(sought, {id, token.flag("single_word"), token.flag("lstrip"), token.flag("rstrip")});
    name(id, has_bytes_ ? content : std::string(sought));

    const std::string reach = std::string(sought) + (token.flag("rstrip") ? " " : "");
    const auto is_cut = [](unsigned char first, char second) {
      return second == ' ' && first >= 'A' && first <= 'z';
    };
    if (std::ranges::adjacent_find(reach, is_cut) != reach.end() ||
        (token.flag("single_word") && reach.starts_with(' ')))
      pipeline_.can_cut_before_space = false;
  }

  void read_post_processor(const Config& step) {
    if (std::exchange(has_template_, true)) step.refuse("two templates");
    const std::size_t id_count = pipeline_.token_of_id.size();
    if (step.type() == "BertProcessing" || step.type() == "RobertaProcessing") {
      pipeline_.before_text = {step.checked_id(step.json().at("cls").at(1), id_count)};
      pipeline_.after_text = {step.checked_id(step.json().at("sep").at(1), id_count)};
      return;
    }
    if (step.type() != "TemplateProcessing") step.refuse_type("post-processor");
    int texts = 0;
    for (const Json& part : step.json().at("single")) {
      if (part.contains("Sequence")) {
        ++texts;
        continue;
      }
      const std::string token = part.at("SpecialToken").at("id");
      auto& ids = texts == 0 ? pipeline_.before_text : pipeline_.after_text;
      for (const Json& id : step.json().at("special_tokens").at(token).at("ids")) {
        if (ids.size() == 1024) step.refuse("a template of over 1024 tokens");
        ids.push_back(step.checked_id(id, id_count));
      }
    }
    if (texts != 1) step.refuse(fmt::format("a template that has the text {} times", texts));
  }

  Config file_;
  Pipeline& pipeline_;
  std::vector<Config> cutting_;
  bool has_bytes_;
  std::int32_t next_added_id_ = 0;
  bool has_template_ = false;
};

}  // namespace

Pipeline read_tokenizer(const std::filesystem::path& path, std::string_view expression) {
  const std::string extension = lower_case(path.extension().string());
  if (extension == ".model" && expression.empty()) {
    bad_input(
        "'{}' is a SentencePiece model or a tiktoken file. For the first, give the tokenizer.json "
        "beside it; for the second, name its expression",
        path.string());
  }
  if (extension == ".json" && !expression.empty())
    bad_input("'{}' has its own expression; leave out '{}', which is for tiktoken files",
              path.string(), expression);
  const bool is_tiktoken = extension == ".tiktoken" || !expression.empty();
  Pipeline pipeline;
  pipeline.path = path;
  pipeline.text =
      is_tiktoken ? json_of_tiktoken(path, expression).dump() : read_text(path, max_file_bytes);
  Json json =
      parse_json(pipeline.text, path, {.max_depth = max_depth, .warnings = &pipeline.warnings});
  pipeline.checksum = checksum(json.dump());
  try {
    const Config file(json, path);
    const std::string version = file["version"].json().dump();
    if (version == R"("2.0")") {
      to_first_layout(json, path);
    } else if (json.contains("piece_normalizer")) {
      file.refuse("the version " + version);
    }
    PipelineReader(file, pipeline).read();
    if (is_tiktoken) pipeline.own_eos = json.at("added_tokens").at(0).at("id");
  } catch (const Json::exception& error) {
    bad_input("'{}' is not a tokenizer.json of Hugging Face's ({:.300}); check the path",
              path.string(), error.what());
  }
  return pipeline;
}

}  // namespace weft::detail::tokenizers
