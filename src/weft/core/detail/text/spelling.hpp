#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

// For names that people type. ASCII only.
namespace weft::detail {

std::string lower_case(std::string_view text);

std::string_view without_blanks(std::string_view text);

/// The pieces between separators, empty ones too.
std::vector<std::string_view> split_at(std::string_view text, char separator);

/// The remedy for a word that is none of `known`: "did you mean 'x'?", or else "use one of x, y".
std::string suggestion(std::string_view word, std::span<const std::string> known);

}  // namespace weft::detail
