#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "weft/data/detail/text/growing_list.hpp"
#include "weft/data/detail/tokenizers/patterns/regex.hpp"

namespace weft::detail::tokenizers {

/// Where each of some pieces ends.
using Ends = GrowingList<std::uint32_t>;

/// How the common expressions differ on ASCII.
struct Rules {
  bool is_gpt2 = false;    ///< The others are all variants of Llama 3's.
  int digits = 3;          ///< The most in a piece.
  bool is_o200k = false;   ///< A capital after a small letter starts a piece.
  bool is_cl100k = false;  ///< The blanks at the end of a text are one piece.
  bool has_loop = true;
};

/// Cuts text by one of the common expressions, whose matches cover any text. ASCII is cut 64 bytes
/// at a time with bit operations, and whatever those cannot decide, a piece at a time.
class Scanner {
 public:
  /// How many bytes it reads past the end of a text.
  static constexpr std::size_t slack = 64;

  static std::optional<Scanner> for_expression(std::string_view expression);

  /// That of "gpt2", "llama3", "cl100k", "qwen", "qwen3.5", "o200k" or "nemotron".
  static std::string expression_named(std::string_view name);

  /// Adds the ends of the pieces of valid UTF-8, each plus `offset`.
  void cut(std::string_view text, std::size_t offset, Ends& ends) const;

 private:
  Scanner(const Rules& rules, std::string_view expression);

  Rules rules_;
  std::optional<Regex> regex_;
};

/// Cuts from `start`, where a piece begins, for as long as bit operations decide. Returns where it
/// stopped, which is where a piece begins, and is inside the text.
std::size_t cut_ascii(const Rules& rules, std::string_view text, std::size_t start,
                      std::size_t offset, Ends& ends);

}  // namespace weft::detail::tokenizers
