#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "weft/data/detail/text/word_numbers.hpp"

namespace weft::detail {

/// Numbers nodes by their names, in which any run of blanks counts as one space.
class NodeNames {
 public:
  /// Negative if no vocabulary could hold the name.
  std::int32_t number_of(std::string_view name);

  [[nodiscard]] bool has(std::string_view name);

  /// Of names that may be meant as one, such as "Ada" and "ada", or "7" and "7.0".
  void warn_of_variants(std::vector<std::string>& warnings) const;

  /// The names as words, with an underscore for each space, since a space ends a word in word2vec's
  /// files. Refuses two that would then be the same.
  [[nodiscard]] std::vector<std::string> as_words(std::vector<std::string>& warnings) const;

 private:
  /// Empty for one that is not valid. Valid until the next call.
  std::string_view with_single_spaces(std::string_view name);

  WordNumbers numbers_;
  std::string respelt_;
};

}  // namespace weft::detail
