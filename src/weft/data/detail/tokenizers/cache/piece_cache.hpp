#pragma once

#include <variant>

#include "weft/core/detail/memory/random_access_table.hpp"
#include "weft/data/detail/tokenizers/cache/entries.hpp"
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
  void add_missed(std::string_view piece, Key key);
  void remember(const Key& key, std::string_view piece, std::span<const std::int32_t> ids);
  [[nodiscard]] auto& entries_for(const Key& key) const {
    return sets_[set_of(key, sets_.size())].entries;
  }

  const Model& model_;
  RandomAccessTable<EntrySet> sets_;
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
