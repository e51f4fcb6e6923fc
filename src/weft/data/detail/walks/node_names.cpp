#include "weft/data/detail/walks/node_names.hpp"

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <new>

#include "weft/core/detail/encoding/checksum.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/text/spelling.hpp"
#include "weft/core/detail/text/utf8.hpp"
#include "weft/data/detail/text/splitter.hpp"

namespace weft::detail {
namespace {

/// What the variants of a name have in common.
std::string plainest_form(const std::string& name) {
  if (end_of_ascii(name, 0) == name.size())
    return lower_case(name.ends_with(".0") ? name.substr(0, name.size() - 2) : name);
  const std::unique_ptr<utf8proc_uint8_t, decltype(&std::free)> folded(
      utf8proc_NFKC_Casefold(reinterpret_cast<const utf8proc_uint8_t*>(name.c_str())), &std::free);
  if (!folded) throw std::bad_alloc();
  return reinterpret_cast<const char*>(folded.get());
}

}  // namespace

std::int32_t NodeNames::number_of(std::string_view name) {
  name = with_single_spaces(name);
  return name.empty() ? -1 : numbers_.number_of(name);
}

bool NodeNames::has(std::string_view name) {
  return numbers_.find(with_single_spaces(name)) >= 0;
}

std::string_view NodeNames::with_single_spaces(std::string_view name) {
  if (name.size() > max_token_bytes) return {};
  if (std::ranges::all_of(name, [](unsigned char byte) { return byte > ' ' && byte < 0x7f; }))
    return name;
  if (!is_utf8(name)) return {};
  respelt_.clear();
  Splitter splitter(TokenizerKind::whitespace, [&](std::string_view part) {
    respelt_.append(respelt_.empty() ? "" : " ").append(part);
  });
  splitter.feed(name);
  splitter.finish();
  return respelt_;
}

void NodeNames::warn_of_variants(std::vector<std::string>& warnings) const {
  const std::vector<std::string>& names = numbers_.words();
  std::vector<std::pair<std::uint64_t, std::size_t>> hashes;
  hashes.reserve(names.size());
  for (const std::string& name : names)
    hashes.emplace_back(hash_of(plainest_form(name)), hashes.size());
  std::ranges::sort(hashes);
  const auto found = std::ranges::adjacent_find(
      hashes, [](const auto& first, const auto& second) { return first.first == second.first; });
  if (found == hashes.end()) return;
  warnings.push_back(
      fmt::format("'{:.80}' and '{:.80}' are two nodes, since names are compared byte for byte; if "
                  "they are one, "
                  "spell them alike",
                  names[found[0].second], names[found[1].second]));
}

std::vector<std::string> NodeNames::as_words(std::vector<std::string>& warnings) const {
  std::vector<std::string> words = numbers_.words();
  WordNumbers changed;
  std::vector<std::string_view> originals;  // of those
  for (std::size_t number = 0; number < words.size(); ++number) {
    std::string& word = words[number];
    if (word.find(' ') == std::string::npos) continue;
    std::ranges::replace(word, ' ', '_');
    originals.emplace_back(numbers_.words()[number]);
    const std::string_view first = originals[static_cast<std::size_t>(changed.number_of(word))];
    if (first == originals.back() && numbers_.find(word) < 0) continue;
    bad_input(
        "the nodes '{}' and '{}' would both be called '{}', since a vocabulary has no blanks; "
        "rename one",
        originals.back(), first == originals.back() ? word : first, word);
  }
  if (!originals.empty()) {
    warnings.push_back(fmt::format(
        "blanks become underscores in the names of nodes ({} in all), such as '{}' for '{}'",
        originals.size(), changed.words()[0], originals[0]));
  }
  return words;
}

}  // namespace weft::detail
