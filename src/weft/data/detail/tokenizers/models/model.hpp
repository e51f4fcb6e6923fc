#pragma once

#include <bitset>
#include <memory>

#include "weft/data/detail/tokenizers/files/config.hpp"
#include "weft/data/detail/tokenizers/models/vocabulary.hpp"

namespace weft::detail::tokenizers {

/// The stage that turns one piece of text into ids. Threads may share it.
class Model {
 public:
  Model() = default;
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;
  virtual ~Model() = default;

  /// Into `ids`, which is empty. The piece is not.
  virtual void encode(std::string_view piece, std::vector<std::int32_t>& ids) const = 0;

  /// The same for several pieces, which may be faster.
  virtual void encode_all(std::span<const std::string_view> pieces,
                          std::span<std::vector<std::int32_t>> ids) const {
    for (std::size_t at = 0; at < pieces.size(); ++at) encode(pieces[at], ids[at]);
  }

  /// If it is the same to encode a piece in parts that start with `mark`: the bytes after which it
  /// is not.
  [[nodiscard]] virtual std::optional<std::bitset<256>> joins_before(
      std::string_view /*mark*/) const {
    return std::nullopt;
  }

  Vocabulary vocabulary;
  std::size_t size = 0;  ///< The number of entries in the file.

 protected:
  /// From an object of tokens and ids.
  void read_vocabulary(const Config& config);

  /// That of the member `unk_token`, or negative if there is none.
  [[nodiscard]] std::int32_t unknown_id(const Config& config) const;
};

/// With `takes_bytes`, a BPE is given pieces as they are before ByteLevel spells them anew.
std::unique_ptr<Model> read_model(const Config& config, bool takes_bytes);

/// Old files do not name their model.
std::string model_type(const Config& config);

std::unique_ptr<Model> read_bpe(const Config& config, bool takes_bytes);
std::unique_ptr<Model> read_unigram(const Config& config);
std::unique_ptr<Model> read_word_piece(const Config& config);

}  // namespace weft::detail::tokenizers
