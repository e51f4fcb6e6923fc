#include "weft/core/detail/encoding/json.hpp"

#include <cctype>
#include <unordered_set>
#include <vector>

#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/verdicts.hpp"

namespace weft::detail {
namespace {

/// A pass before the parser. It finds what that would take in silence (a name that comes twice) or
/// die of (deep nesting), and respells what Python's `json` writes beyond the standard.
class JsonScan {
 public:
  JsonScan(std::string_view text, int max_depth) : text_(text) {
    for (; at_ < text.size() && !is_too_deep; ++at_) {
      const char byte = text[at_];
      if (byte == '"') take_string();
      if (byte == '[' || byte == '{') names_.emplace_back();
      if ((byte == ']' || byte == '}') && !names_.empty()) names_.pop_back();
      if (byte == ':' && !names_.empty() && !names_.back().insert(last_string_).second)
        repeated = last_string_;
      if (byte == 'N' || byte == 'I' || byte == '-') take_constant();
      is_too_deep = std::ssize(names_) > max_depth;
    }
  }

  [[nodiscard]] Json parse() {
    return copied_ == 0 ? Json::parse(text_) : Json::parse(respelt_.append(text_.substr(copied_)));
  }

  bool is_too_deep = false;
  std::string_view repeated;  // with its quotes

 private:
  void respell(std::size_t bytes, std::string_view spelling) {
    respelt_.append(text_.substr(copied_, at_ - copied_)).append(spelling);
    copied_ = at_ + bytes;
    at_ += bytes - 1;
  }

  void take_constant() {
    for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
      if (text_.substr(at_).starts_with(word)) return respell(word.size(), "null");
    }
  }

  /// Whether there is an escape of U+D?xx, where ? is among `digits`.
  [[nodiscard]] bool is_surrogate(std::size_t at, std::string_view digits) const {
    return at + 6 <= text_.size() && text_.substr(at).starts_with("\\u") &&
           (text_[at + 2] == 'd' || text_[at + 2] == 'D') &&
           digits.find(text_[at + 3]) != std::string_view::npos;
  }

  void take_string() {
    const std::size_t start = at_;
    for (++at_; at_ < text_.size() && text_[at_] != '"'; ++at_) {
      if (text_[at_] != '\\') continue;
      if (is_surrogate(at_, "89abAB") && is_surrogate(at_ + 6, "cdefCDEF")) {
        at_ += 11;
      } else if (is_surrogate(at_, "89abcdefABCDEF")) {
        respell(6, "\\ufffd");
      } else {
        ++at_;
      }
    }
    last_string_ = text_.substr(start, at_ + 1 - start);
  }

  std::string_view text_;
  std::size_t at_ = 0;
  std::string_view last_string_;
  std::vector<std::unordered_set<std::string_view>> names_;  // of each open level
  std::string respelt_;
  std::size_t copied_ = 0;
};

}  // namespace

Json parse_json(std::string_view text, const std::filesystem::path& path,
                const JsonOptions& options) {
  JsonScan scan(text, options.max_depth);
  if (scan.is_too_deep)
    file_is_unsupported(path, fmt::format("it nests more than {} levels deep", options.max_depth));
  try {
    Json json = scan.parse();
    if (!scan.repeated.empty() && options.warnings != nullptr) {
      options.warnings->push_back(
          fmt::format("'{}' has the name {:.200} twice, and only the last counts", path.string(),
                      scan.repeated));
    }
    return json;
  } catch (const Json::exception& error) {
    fail(options.if_broken, "'{}' is damaged, or is not JSON: {:.300}", path.string(),
         error.what());
  }
}

}  // namespace weft::detail
