#include "weft/data/detail/text/documents.hpp"

#include <algorithm>

namespace weft::detail {
namespace {

// More blanks in a row than this count as text, so that memory stays bounded.
constexpr std::size_t max_held_bytes = 1 << 16;

}  // namespace

void TextScanner::feed(std::string_view text) {
  for (std::size_t end = 0; (end = text.find('\n')) != std::string_view::npos;) {
    take_part_of_line(text.substr(0, end));
    end_line();
    text.remove_prefix(end + 1);
  }
  if (!text.empty()) take_part_of_line(text);
}

void TextScanner::take_part_of_line(std::string_view text) {
  if (line_is_blank_) {
    // Files that were joined with cat have byte order marks at the start of lines.
    const bool is_at_start = held_.empty() || held_.back() == '\n';
    while (is_at_start && text.starts_with("\ufeff")) text.remove_prefix(3);
    const auto is_blank = [](char byte) { return byte == ' ' || (byte >= '\t' && byte <= '\f'); };
    if (std::ranges::all_of(text, is_blank) && held_.size() + text.size() <= max_held_bytes) {
      held_ += text;
      return;
    }
    if (!held_.empty()) sink_.add(held_, line_);
    held_.clear();
    line_is_blank_ = false;
    is_open_ = true;
  }
  sink_.add(text, line_);
}

void TextScanner::end_line() {
  if (unit_ == Documents::line || (unit_ == Documents::paragraph && line_is_blank_)) {
    sink_.end_document(line_);
    is_open_ = false;
  }
  if (is_open_) {
    held_ += '\n';
  } else {
    held_.clear();
  }
  line_is_blank_ = true;
  ++line_;
}

}  // namespace weft::detail
