#include <algorithm>

#include "weft/core/detail/text/utf8.hpp"
#include "weft/data/detail/tokenizers/models/model.hpp"
#include "weft/data/detail/tokenizers/models/trie.hpp"

namespace weft::detail::tokenizers {
namespace {

/// Takes the longest token again and again. If there is none, the whole word is unknown.
class WordPiece final : public Model {
 public:
  explicit WordPiece(const Config& config)
      : longest_word_(config.json().value("max_input_chars_per_word", std::size_t{100})) {
    read_vocabulary(config);
    unknown_ = unknown_id(config);
    if (unknown_ < 0) config.reject("the unk_token of its WordPiece is no token");
    const std::string prefix = config.text("continuing_subword_prefix", "##");
    vocabulary.for_each([&](const std::string& token, std::int32_t id) {
      first_parts_.add(token, id);
      if (token.starts_with(prefix))
        later_parts_.add(std::string_view(token).substr(prefix.size()), id);
    });
  }

  void encode(std::string_view piece, std::vector<std::int32_t>& ids) const override {
    const auto characters =
        piece.size() - static_cast<std::size_t>(std::ranges::count_if(piece, continues_character));
    while (!piece.empty()) {
      const Trie::Prefix part = (ids.empty() ? first_parts_ : later_parts_).longest_prefix(piece);
      if (part.length == 0 || characters > longest_word_) return ids.assign(1, unknown_);
      ids.push_back(part.value);
      piece.remove_prefix(part.length);
    }
  }

 private:
  std::size_t longest_word_;
  std::int32_t unknown_ = -1;
  Trie first_parts_;
  Trie later_parts_;
};

}  // namespace

std::unique_ptr<Model> read_word_piece(const Config& config) {
  return std::make_unique<WordPiece>(config);
}

}  // namespace weft::detail::tokenizers
