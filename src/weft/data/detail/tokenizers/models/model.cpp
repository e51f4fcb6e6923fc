#include "weft/data/detail/tokenizers/models/model.hpp"

namespace weft::detail::tokenizers {
namespace {

class WordLevel final : public Model {
 public:
  explicit WordLevel(const Config& config) {
    read_vocabulary(config);
    unknown_ = unknown_id(config);
    if (unknown_ < 0) config.reject("its WordLevel has no unk_token");
  }

  void encode(std::string_view piece, std::vector<std::int32_t>& ids) const override {
    const std::int32_t id = vocabulary.find(piece);
    ids.push_back(id < 0 ? unknown_ : id);
  }

 private:
  std::int32_t unknown_ = -1;
};

}  // namespace

void Model::read_vocabulary(const Config& config) {
  const Json& entries = config.json().at("vocab");
  if (!entries.is_object()) config.reject("its vocab is not an object");
  size = entries.size();
  for (const auto& [token, id] : entries.get_ref<const Json::object_t&>())
    vocabulary.add(token, config.checked_id(id, 2 * size + 65536));
}

std::int32_t Model::unknown_id(const Config& config) const {
  return config.flag("unk_token") ? vocabulary.find(config.text("unk_token")) : -1;
}

std::string model_type(const Config& config) {
  if (std::string type = config.type(); !type.empty()) return type;
  if (config.json().contains("merges")) return "BPE";
  if (config["vocab"].json().is_array()) return "Unigram";
  return config.json().contains("max_input_chars_per_word") ? "WordPiece" : "WordLevel";
}

std::unique_ptr<Model> read_model(const Config& config, bool takes_bytes) {
  const std::string type = model_type(config);
  if (type == "BPE") return read_bpe(config, takes_bytes);
  if (type == "Unigram") return read_unigram(config);
  if (type == "WordPiece") return read_word_piece(config);
  if (type != "WordLevel") config.refuse_type("model");
  return std::make_unique<WordLevel>(config);
}

}  // namespace weft::detail::tokenizers
