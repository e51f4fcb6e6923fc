#include <fmt/core.h>

#include "weft/core/detail/text/utf8.hpp"
#include "weft/data/detail/tokenizers/models/merges.hpp"
#include "weft/data/detail/tokenizers/models/model.hpp"

namespace weft::detail::tokenizers {
namespace {

/// Starts from single characters, or bytes, and merges neighbours.
class Bpe final : public Model {
 public:
  Bpe(const Config& config, bool takes_bytes)
      : takes_bytes_(takes_bytes),
        falls_back_(config.flag("byte_fallback")),
        fuses_unknowns_(config.flag("fuse_unk")),
        ignores_merges_(config.flag("ignore_merges")),
        prefix_(config.text("continuing_subword_prefix")),
        suffix_(config.text("end_of_word_suffix")) {
    if (config.flag("dropout")) config.refuse("BPE with dropout");
    read_vocabulary(config);
    read_merges(config);
    unknown_ = unknown_id(config);
    for (std::size_t byte = 0; byte < id_of_byte_.size(); ++byte) {
      const bool is_alone = prefix_.empty() && suffix_.empty() && (takes_bytes || byte < 0x80);
      id_of_byte_[byte] =
          is_alone ? vocabulary.find(spelt(std::string(1, static_cast<char>(byte)))) : -1;
    }
    if (!ignores_merges_) return;
    vocabulary.for_each([&](const std::string& token, std::int32_t id) {
      if (auto piece = takes_bytes ? bytes_of(token) : token) whole_pieces_.add(*piece, id);
    });
  }

  void encode(std::string_view piece, std::vector<std::int32_t>& ids) const override {
    encode_all({&piece, 1}, {&ids, 1});
  }

  void encode_all(std::span<const std::string_view> pieces,
                  std::span<std::vector<std::int32_t>> ids) const override {
    for (const std::string_view piece : ignores_merges_ ? pieces : pieces.first(0))
      whole_pieces_.prefetch(piece);
    for (std::size_t at = 0; at < pieces.size(); ++at) {
      const std::int32_t whole = ignores_merges_ ? whole_pieces_.find(pieces[at]) : -1;
      if (whole >= 0) {
        ids[at].push_back(whole);
      } else {
        add_symbols(pieces[at], ids[at]);
      }
    }
    merges_.apply(ids);
  }

  [[nodiscard]] std::optional<std::bitset<256>> joins_before(std::string_view mark) const override {
    // Without an unknown token, a character may vanish, and let its neighbours meet.
    if (takes_bytes_ || ignores_merges_ || !prefix_.empty() || !suffix_.empty() || unknown_ < 0 ||
        vocabulary.find(mark) < 0)
      return std::nullopt;
    std::bitset<256> bytes;
    for (const std::string& token : vocabulary.tokens()) {
      for (std::size_t at = 0; (at = token.find(mark, at + 1)) != std::string::npos;) {
        if (token.find('<') < at)
          return std::nullopt;  // such as <unk> or <0x0A>, which stand for other text
        bytes.set(static_cast<unsigned char>(token[at - 1]));
      }
    }
    return bytes;
  }

 private:
  [[nodiscard]] std::string spelt(std::string_view text) const {
    if (!takes_bytes_) return std::string(text);
    std::string token;
    append_byte_level(token, text);
    return token;
  }

  void read_merges(const Config& config) {
    const auto id_of = [&](std::string_view token) {
      const std::int32_t id = vocabulary.find(token);
      if (id < 0) config.reject(fmt::format("a merge has '{}', which is no token", token));
      return id;
    };
    std::vector<Merges::Merge> merges;
    for (const Json& merge : config.json().at("merges")) {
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
      merges.push_back({id_of(left), id_of(right),
                        id_of(left + right.substr(std::min(prefix_.size(), right.size())))});
    }
    if (merges.size() >= Merges::no_rank) config.refuse("2^25 - 1 merges or more");
    merges_ = Merges(merges);
  }

  // As in `tokenizers`, an unknown token is put off until the next known one, and so after any
  // bytes.
  void add_symbols(std::string_view piece, std::vector<std::int32_t>& ids) const {
    bool owes_unknown = false;
    for (std::size_t at = 0, bytes = 1; at < piece.size(); at += bytes) {
      bytes = 1;
      std::int32_t id = id_of_byte_[static_cast<unsigned char>(piece[at])];
      if (id < 0) {
        if (!takes_bytes_) bytes = first_character(piece.substr(at)).bytes;
        std::string symbol = spelt(piece.substr(at, bytes));
        if (at > 0) symbol.insert(0, prefix_);
        if (at + bytes == piece.size()) symbol += suffix_;
        id = vocabulary.find(symbol);
        if (id < 0 && falls_back_ && vocabulary.add_ids_of_bytes(symbol, ids)) continue;
      }
      if (owes_unknown && (id >= 0 || !fuses_unknowns_)) ids.push_back(unknown_);
      if (id >= 0) ids.push_back(id);
      owes_unknown = id < 0 && unknown_ >= 0;
    }
    if (owes_unknown) ids.push_back(unknown_);
  }

  bool takes_bytes_;
  bool falls_back_;
  bool fuses_unknowns_;
  bool ignores_merges_;  // for a piece that is a token as a whole
  std::string prefix_;
  std::string suffix_;
  std::int32_t unknown_ = -1;
  std::array<std::int32_t, 256> id_of_byte_ = {};  // of those that are a symbol by themselves
  Vocabulary whole_pieces_;
  Merges merges_;
};

}  // namespace

std::unique_ptr<Model> read_bpe(const Config& config, bool takes_bytes) {
  return std::make_unique<Bpe>(config, takes_bytes);
}

}  // namespace weft::detail::tokenizers
