#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace weft {

/// How text is cut into tokens.
enum class Tokenizer {
  words,       ///< Runs of letters in any script, lower-cased and composed (NFC).
  whitespace,  ///< Whatever stands between blanks, unchanged: item ids, graph nodes.
};

/// What counts as one document. Context windows never reach across documents.
enum class Documents {
  line,
  paragraph,  ///< Up to a blank line.
  file,
};

std::string_view name_of(Tokenizer tokenizer);
std::string_view name_of(Documents documents);

/// The inverses of `name_of`, in any letter case. An unknown name is an Error that lists the known.
Tokenizer tokenizer_named(std::string_view name);
Documents documents_named(std::string_view name);

/// The tokens of a short text, as packing would cut them.
std::vector<std::string> tokenize(std::string_view text, Tokenizer tokenizer);

}  // namespace weft
