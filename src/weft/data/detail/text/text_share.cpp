#include "weft/data/detail/text/text_share.hpp"

#include <algorithm>
#include <utility>

namespace weft::detail {
namespace {

bool is_ascii_letter(char byte) {
  return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z');
}

}  // namespace

TextShare::TextShare(const std::filesystem::path& path, std::int64_t begin, std::int64_t end,
                     Cuts cuts, std::function<void(std::int64_t)> advance)
    : reader_(path), counted_(begin), end_(end), cuts_(cuts), advance_(std::move(advance)) {
  if (begin == 0) {
    first_part_ = "";
    return;
  }
  if (cuts.after.empty() && !cuts.between_words) return;
  std::string_view piece = reader_.next();
  if (reader_.bytes_read() <= begin) piece = reader_.next_after(begin, [&] { advance_(0); });
  for (; !piece.empty() && reader_.bytes_read() <= end; piece = next_piece()) {
    if (const auto cut = find_cut(piece)) {
      first_part_ = piece.substr(*cut);
      return;
    }
  }
}

std::int64_t TextShare::read(const std::function<void(std::string_view)>& take,
                             const std::function<bool()>& wants_end) {
  if (!first_part_) return end_;
  take(*std::exchange(first_part_, std::nullopt));
  is_inside_ = false;
  for (std::int64_t end = end_;;) {
    if (wants_end && wants_end()) end = std::min(end, reader_.bytes_read());
    const std::string_view piece = next_piece();
    if (piece.empty()) return end_;
    const auto cut = reader_.bytes_read() > end ? find_cut(piece) : std::nullopt;
    take(piece.substr(0, cut.value_or(piece.size())));
    if (!cut) continue;
    if (reader_.bytes_read() > end_) return end_;
    first_part_ = piece.substr(*cut);
    return end;
  }
}

std::string_view TextShare::next_piece() {
  const std::int64_t reached = std::clamp(reader_.bytes_read(), counted_, end_);
  advance_(reached - std::exchange(counted_, reached));
  return reader_.next();
}

std::optional<std::size_t> TextShare::find_cut(std::string_view piece) {
  if (const std::size_t found = piece.find(cuts_.after);
      !cuts_.after.empty() && found != std::string_view::npos) {
    return found + cuts_.after.size();
  }
  for (std::size_t at = 1; cuts_.between_words && at + 1 < piece.size(); ++at) {
    if (piece[at] == ' ' && is_ascii_letter(piece[at - 1]) && is_ascii_letter(piece[at + 1])) {
      is_inside_ = true;
      return at;
    }
  }
  return std::nullopt;
}

}  // namespace weft::detail
