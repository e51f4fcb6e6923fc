#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace weft {

/// How text is cut into tokens.
enum class TokenizerKind {
  words,       ///< Runs of letters in any script, lower-cased and composed (NFC).
  whitespace,  ///< Whatever stands between blanks, unchanged: item ids, graph nodes.
  bytes,       ///< The bytes of UTF-8, as the ids 0 to 255.
  bpe,         ///< A BpeTokenizer, which is any tokenizer from a file.
};

/// What counts as one document in plain text.
enum class Documents {
  line,
  paragraph,  ///< Up to a blank line.
  file,
};

std::string_view name_of(TokenizerKind tokenizer);
std::string_view name_of(Documents documents);

/// The inverses of `name_of`, in any letter case. An unknown name is an Error that lists the known.
TokenizerKind tokenizer_named(std::string_view name);
Documents documents_named(std::string_view name);

/// The tokens of a short text, as packing with `words` or `whitespace` would cut them.
std::vector<std::string> tokenize(std::string_view text, TokenizerKind tokenizer);

}  // namespace weft
