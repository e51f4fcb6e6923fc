#pragma once

#include <bitset>
#include <functional>

#include "weft/data/detail/tokenizers/files/config.hpp"
#include "weft/data/detail/tokenizers/patterns/scanner.hpp"

namespace weft::detail::tokenizers {

/// Pieces of text, one after another. None is empty.
struct Pieces {
  std::string text;
  Ends ends;

  /// Whether the first piece is where the whole text begins.
  bool starts_text = false;

  void clear() {
    text.clear();
    ends.clear();
  }

  void add(std::string_view piece) {
    if (piece.empty()) return;
    text += piece;
    ends.add(text.size());
  }

  /// Lets that many bytes past the end be read.
  void reserve_slack() {
    if (text.capacity() < text.size() + Scanner::slack)
      text.reserve(2 * text.size() + Scanner::slack);
  }
};

/// Adds the pieces that it makes of one piece.
using PreTokenizer = std::function<void(std::string_view piece, Pieces& out)>;

/// With `leaves_bytes`, a ByteLevel at the end only cuts, and spells no bytes anew.
std::vector<PreTokenizer> read_pre_tokenizers(const std::vector<Config>& steps, bool leaves_bytes);

/// The Scanner that a step runs, if that is all that it cuts by.
std::optional<Scanner> scanner_of(const Config& step);

/// Cuts before each `mark`, unless one of the `joining` bytes comes before it.
PreTokenizer cut_before(std::string mark, const std::bitset<256>& joining);

}  // namespace weft::detail::tokenizers
