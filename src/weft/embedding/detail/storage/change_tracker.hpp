#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "weft/embedding/detail/routing/router.hpp"

namespace weft::detail {

/// Knows which rows of a shard its steps have changed from one save to the next. It costs nothing
/// until the first `advance`, and then a bit for each row.
class ChangeTracker {
 public:
  /// For the rows of an update: `count` pairs in `Space`, each of a row and some other number.
  /// Local.
  void mark(const Space& space, const std::int64_t* pairs, std::int64_t count) const;

  /// For changes that no step makes: of any array, or of the weights alone. Local.
  void note_load() { was_loaded_ = true; }
  void note_weights_exposed() { are_weights_exposed_ = true; }

  /// Lists the rows marked since the save `earlier`, and starts afresh from the save `now`. A
  /// second call for `now` does nothing. Collective.
  void advance(const Router& router, std::uint64_t earlier, std::uint64_t now,
               bool are_weights_held);

  /// Whether `rows` has all that changed in that array. It does not if most rows did, since the
  /// array is then better saved whole. The same on all ranks.
  [[nodiscard]] bool knows(bool of_weights) const { return of_weights ? knows_weights_ : knows_; }

  /// Of the shard, ascending.
  [[nodiscard]] std::span<const std::int64_t> rows() const { return rows_; }

 private:
  Vector<std::uint32_t> marks_;
  std::uint64_t since_ = 0;
  bool was_loaded_ = false;
  bool are_weights_exposed_ = false;
  bool knows_ = false;
  bool knows_weights_ = false;
  std::vector<std::int64_t> rows_;
};

}  // namespace weft::detail
