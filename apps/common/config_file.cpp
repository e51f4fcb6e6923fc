#include "common/config_file.hpp"

#include <algorithm>
#include <cctype>

#include "common/command.hpp"

namespace weft::app {
namespace {

constexpr auto absent = std::string_view::npos;

std::string_view trimmed(std::string_view text) {
  // With the no-break space that comes of copying from a web page, and DOS's end-of-file mark.
  for (std::size_t before = absent; std::exchange(before, text.size()) != text.size();) {
    for (const std::string_view blank : {" ", "\t", "\u00a0", "\x1a"}) {
      if (text.starts_with(blank)) text.remove_prefix(blank.size());
      if (text.ends_with(blank)) text.remove_suffix(blank.size());
    }
  }
  return text;
}

std::string value_in(std::string_view text, const std::string& place) {
  if (!text.starts_with('"') && !text.starts_with('\'')) {
    return std::string(trimmed(text.substr(0, std::min(text.find(" #"), text.find("\t#")))));
  }
  const std::size_t close = text.find(text.front(), 1);
  const std::string_view after = close == absent ? text : trimmed(text.substr(close + 1));
  if (!after.empty() && !after.starts_with('#')) {
    bad_input("{}: the quotes in {} do not enclose the whole value; close them at its end", place,
              text);
  }
  return std::string(text.substr(1, close - 1));
}

}  // namespace

std::string lower_case(std::string_view text) {
  std::string lower;
  for (const char byte : text) {
    lower += static_cast<char>(std::tolower(static_cast<unsigned char>(byte)));
  }
  return lower;
}

std::vector<ConfigEntry> parse_config(std::string_view text, const std::string& path) {
  std::vector<ConfigEntry> entries;
  for (int number = 1; !text.empty(); ++number) {
    const std::size_t end = std::min(text.find('\n'), text.size() - 1) + 1;
    const std::string_view line = trimmed(text.substr(0, text[end - 1] == '\n' ? end - 1 : end));
    text.remove_prefix(end);
    if (line.empty() || line.starts_with('#') || line.starts_with(';')) continue;

    const std::string place = fmt::format("'{}', line {}", path, number);
    const std::size_t equals = line.find('=');
    if (equals == absent) {
      bad_input("{}: '{}' has no '='; write name = value", place, line.substr(0, 80));
    }
    std::string name = lower_case(trimmed(line.substr(0, equals)));
    std::ranges::replace(name, '_', '-');
    if (name.starts_with("--")) name.erase(0, 2);
    if (const auto earlier = std::ranges::find(entries, name, &ConfigEntry::name);
        earlier != entries.end()) {
      bad_input("{}: '{}' is already set on line {}; keep one", place, name, earlier->line);
    }
    entries.push_back({name, value_in(trimmed(line.substr(equals + 1)), place), number});
  }
  return entries;
}

}  // namespace weft::app
