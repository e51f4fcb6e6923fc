#include "weft/core/detail/encoding/json.hpp"

#include "weft/core/detail/fail.hpp"

namespace weft::detail {
namespace {

// Scanned before parsing, because dumping a deep document would overflow the stack.
bool nests_too_deeply(std::string_view text, int max_depth) {
  int depth = 0;
  bool in_string = false;
  for (std::size_t at = 0; at < text.size() && depth <= max_depth; ++at) {
    const char byte = text[at];
    if (byte == '\\') ++at;
    if (byte == '"') in_string = !in_string;
    if (!in_string && (byte == '[' || byte == '{')) ++depth;
    if (!in_string && (byte == ']' || byte == '}')) --depth;
  }
  return depth > max_depth;
}

}  // namespace

Json parse_json(std::string_view text, const std::filesystem::path& path, int max_depth) {
  if (nests_too_deeply(text, max_depth)) {
    bad_input("'{}' is damaged: it nests more than {} levels deep", path.string(), max_depth);
  }
  try {
    return Json::parse(text);
  } catch (const Json::exception& error) {
    bad_input("'{}' is damaged, or is not JSON: {:.300}", path.string(), error.what());
  }
}

Json parse_stored_json(std::string_view text, const std::filesystem::path& path, int max_depth) {
  try {
    return parse_json(text, path, max_depth);
  } catch (const Error& error) {
    damaged("{}", error.what());
  }
}

}  // namespace weft::detail
