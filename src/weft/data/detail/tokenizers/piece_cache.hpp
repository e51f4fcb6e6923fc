#pragma once

#include <array>
#include <cstdlib>
#include <variant>

#include "weft/data/detail/tokenizers/models/model.hpp"
#include "weft/data/detail/tokenizers/stages/pre_tokenizers.hpp"

namespace weft::detail::tokenizers {

/// Gives a model's ids for pieces, and remembers them. Most pieces of a text have come before.
class PieceCache {
 public:
  /// It remembers about `most` pieces, in 32 bytes each.
  PieceCache(const Model& model, std::size_t most);

  /// Appends the ids of all. The pieces have their slack.
  void encode(const Pieces& pieces, IdList& ids);

 private:
  /// A short piece's bytes, with their number in the last; or a long one's hash and length.
  using Key = std::array<std::uint64_t, 2>;

  struct Entry {
    Key key;

    /// The ids, with their number above the 24 bits of the first. If that is 0, these are instead
    /// their number and their place in `overflow_`, where a long piece's bytes follow them.
    std::array<std::uint32_t, 4> ids;
  };

  struct alignas(64) Set {
    std::array<Entry, 2> entries;  // the older second
  };

  /// A piece whose ids are not in its entry.
  struct Miss {
    std::uint32_t piece;
    std::uint32_t place;  // among the ids of the hits
  };

  static constexpr std::size_t batch = 512;

  void look_up(const char* text, std::size_t start, std::span<const std::uint32_t> ends);
  void add_missed(std::string_view piece);
  void remember(const Key& key, std::string_view piece, std::span<const std::int32_t> ids);
  [[nodiscard]] Set& set_of(const Key& key) const;

  const Model& model_;
  std::unique_ptr<void, decltype(&std::free)> memory_{nullptr, std::free};
  std::span<Set> sets_;
  std::vector<std::int32_t> overflow_;

  // Of one batch.
  IdList hits_;
  GrowingList<Miss> misses_;
  std::vector<std::variant<std::span<const std::int32_t>, std::size_t>> answers_;  // or a new piece
  std::vector<Key> new_keys_;
  std::vector<std::string_view> new_pieces_;
  std::vector<std::vector<std::int32_t>> new_ids_;
};

}  // namespace weft::detail::tokenizers
