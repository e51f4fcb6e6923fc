#pragma once

#include "weft/data/detail/text/text_encoder.hpp"
#include "weft/data/detail/tokenizers/cache/piece_cache.hpp"
#include "weft/data/detail/tokenizers/pipeline.hpp"

namespace weft::detail::tokenizers {

/// The most text that is encoded at once. Tests lower it, alike on all ranks.
inline std::size_t& max_stretch_bytes() {
  static std::size_t bytes = 256 << 10;
  return bytes;
}

/// Runs texts through a Pipeline, without its template.
///
/// A long text is encoded in stretches. Each ends where a word or a number does, if the ids of the
/// *context*, the text just before that place, do not depend on what follows. The next stretch is
/// encoded behind that context, whose ids are then dropped, so no stage takes it for the start of a
/// text. Only a stretch with no such place is cut by force.
class PipelineEncoder final : public TextEncoder {
 public:
  /// Appends to `ids`, and remembers about `memory` pieces.
  PipelineEncoder(const Pipeline& pipeline, IdList& ids, std::size_t memory = SIZE_MAX);

  void feed(std::string_view text) override;
  void finish() override;
  [[nodiscard]] std::int64_t overlong() const override { return forced_cuts_; }
  [[nodiscard]] bool can_cut_before_space() const override {
    return pipeline_.can_cut_before_space;
  }

 private:
  /// For as long as more than a stretch and `lookahead` bytes are held.
  void encode_stretches(std::size_t lookahead);
  std::size_t encode_stretch(std::string_view text);
  void encode_behind_context(std::string_view text);

  void encode(std::string_view text, IdList& ids);
  void encode_normalized(std::string_view text, bool starts_text, IdList& ids);

  const Pipeline& pipeline_;
  IdList& ids_;
  PieceCache cache_;
  std::string held_;  // the context, and then what has no ids yet
  std::size_t context_bytes_ = 0;
  std::size_t context_ids_ = 0;
  std::array<std::string, 2> normal_forms_;
  std::array<Pieces, 2> pieces_;
  std::int64_t forced_cuts_ = 0;
};

}  // namespace weft::detail::tokenizers
