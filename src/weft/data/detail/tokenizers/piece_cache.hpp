#pragma once

#include <array>
#include <cstdlib>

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

  void encode_otherwise(std::string_view piece, IdList& ids);
  void remember(const Key& key, std::string_view piece);
  [[nodiscard]] Set& set_of(const Key& key) const;

  const Model& model_;
  std::unique_ptr<void, decltype(&std::free)> memory_{nullptr, std::free};
  std::span<Set> sets_;
  std::vector<std::int32_t> overflow_;
  std::vector<std::int32_t> encoded_;
};

}  // namespace weft::detail::tokenizers
