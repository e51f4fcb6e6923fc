#pragma once

#include <array>
#include <string>
#include <vector>

#include "weft/data/detail/text/bpe_model.hpp"
#include "weft/data/detail/text/text_encoder.hpp"

namespace weft::detail {

/// The most text that is encoded at once. Tests lower it, alike on all ranks.
inline std::size_t& max_stretch_bytes() {
  static std::size_t bytes = 256 << 10;
  return bytes;
}

/// A long text is encoded in stretches that end at a *safe* place: one where a piece ends whatever
/// stands around it, such as the end of a word. Only a stretch with no such place is cut by force.
class BpeEncoder final : public TextEncoder {
 public:
  /// Appends to `ids`, and remembers about `memory` pieces.
  BpeEncoder(const BpeModel& model, std::vector<std::int32_t>& ids, std::size_t memory = SIZE_MAX);

  void feed(std::string_view text) override;
  void finish() override;
  [[nodiscard]] std::int64_t overlong() const override { return forced_cuts_; }
  [[nodiscard]] bool can_cut_before_space() const override;

 private:
  using Key = std::array<std::uint64_t, 2>;  // up to 15 bytes, and their number

  struct Known {
    Key key = {};
    std::array<std::int32_t, 3> ids =
        {};  // or if there are more, where they start in `long_lists_`
    std::int32_t count = 0;
  };

  struct alignas(64) Set {
    std::array<Known, 2> entries;  // the older second
  };

  struct Piece {
    const char* bytes;
    std::size_t length;
    Key key;
    Set* set;
  };

  [[nodiscard]] bool is_safe(std::string_view text, std::size_t at) const;
  void encode(std::string_view text);
  void encode_composed(std::string_view text);
  void encode_plain(std::string_view text);
  std::int32_t* encode_piece(const Piece& piece, std::int32_t* out);
  void remember(const Piece& piece);
  void merge(std::string_view piece);

  const BpeModel& model_;
  std::vector<std::int32_t>& ids_;
  std::string held_;
  std::string composed_;
  std::vector<std::int32_t> merged_;
  std::vector<Set> known_;  // a cache
  std::vector<std::int32_t> long_lists_;
  std::int64_t forced_cuts_ = 0;
};

}  // namespace weft::detail
