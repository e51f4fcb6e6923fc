#include "weft/core/detail/encoding/little_endian.hpp"
#include "weft/core/detail/text/utf8.hpp"
#include "weft/data/detail/tokenizers/patterns/unicode.hpp"
#include "weft/data/detail/tokenizers/stages/normalizers.hpp"

namespace weft::detail::tokenizers {
namespace {

/// The table is the size of a trie in bytes, the trie as a double array (Darts), and then the
/// replacements, each ended by a NUL.
class CharacterMap {
 public:
  CharacterMap(const Config& config, std::string_view table) {
    const std::size_t bytes = table.size() < 4 ? 0 : number_at<std::uint32_t>(table, 0);
    if (bytes < 4 || bytes > table.size() - 4)
      config.reject("its precompiled_charsmap is cut short");
    for (std::size_t at = 4; at <= bytes; at += 4)
      units_.push_back(number_at<std::uint32_t>(table, at));
    replacements_ = table.substr(4 + bytes);
    if (!is_utf8(replacements_)) config.reject("its precompiled_charsmap is not UTF-8");
    for (std::size_t byte = 0; byte < 0x80; ++byte)
      is_plain_[byte] =
          byte != '\r' && replacement_of(std::string(1, static_cast<char>(byte))) == nullptr;
  }

  void operator()(std::string_view text, std::string& out) const {
    while (!text.empty()) {
      // The last of a run of ASCII may have marks after it.
      std::size_t plain = 0;
      while (plain < text.size() && is_plain_[static_cast<unsigned char>(text[plain])]) ++plain;
      if (plain > 0 && plain < text.size() && (text[plain] & 0x80) != 0) --plain;
      out += text.substr(0, plain);
      text.remove_prefix(plain);
      if (!text.empty()) text.remove_prefix(append_grapheme(text, out));
    }
  }

 private:
  [[nodiscard]] std::uint32_t unit_at(std::size_t node) const {
    return node < units_.size() ? units_[node] : 0;
  }
  static std::uint32_t offset_in(std::uint32_t unit) {
    return unit >> 10U << ((unit & 0x200U) >> 6U);
  }

  /// That of the shortest entry that the text starts with, which is what `tokenizers` takes.
  [[nodiscard]] const char* replacement_of(std::string_view text) const {
    std::size_t node = offset_in(units_[0]);
    for (const char letter : text) {
      const auto byte = static_cast<unsigned char>(letter);
      const std::uint32_t unit = unit_at(node ^= byte);
      if (byte == 0 || (unit & 0x800000ffU) != byte) break;
      node ^= offset_in(unit);
      if ((unit & 0x100U) == 0) continue;
      const std::size_t start =
          std::min<std::size_t>(unit_at(node) & 0x7fffffffU, replacements_.size());
      return replacements_.c_str() + start_of_character({replacements_.c_str(), start + 1}, start);
    }
    return nullptr;
  }

  static std::size_t end_of_grapheme(std::string_view text) {
    // utf8proc may not know the newest marks.
    const auto known = [](std::int32_t code) {
      return code >= 0x80 && utf8proc_category(code) == UTF8PROC_CATEGORY_CN &&
                     category_of(code)[0] == 'M'
                 ? 0x300
                 : code;
    };
    std::int32_t state = 0;
    Character last = first_character(text);
    std::size_t end = last.bytes;
    while (end < text.size()) {
      const Character next = first_character(text.substr(end));
      if (utf8proc_grapheme_break_stateful(known(last.code), known(next.code), &state)) break;
      end += next.bytes;
      last = next;
    }
    return end;
  }

  /// A short one is looked up whole. Returns its length.
  std::size_t append_grapheme(std::string_view text, std::string& out) const {
    text = text.substr(0, end_of_grapheme(text));
    if (const char* const whole = text.size() < 6 ? replacement_of(text) : nullptr) {
      out += whole;
      return text.size();
    }
    for (std::size_t at = 0; at < text.size();) {
      const std::string_view character = text.substr(at, first_character(text.substr(at)).bytes);
      const char* const replacement = replacement_of(character);
      out += replacement != nullptr ? replacement : character;
      at += character.size();
    }
    return text.size();
  }

  std::vector<std::uint32_t> units_;
  std::string replacements_;
  std::array<bool, 256> is_plain_ = {};  // ASCII that has no entry
};

}  // namespace

Normalizer read_precompiled(const Config& config) {
  const std::optional<std::string> table = from_base64(config.text("precompiled_charsmap"));
  if (!table) config.reject("its precompiled_charsmap is not base64");
  if (table->empty()) return [](std::string_view text, std::string& out) { out += text; };
  return CharacterMap(config, *table);
}

}  // namespace weft::detail::tokenizers
