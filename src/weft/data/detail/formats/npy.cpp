#include "weft/data/detail/formats/npy.hpp"

#include <charconv>

#include "weft/core/detail/encoding/little_endian.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/text/spelling.hpp"
#include "weft/data/detail/reading/widen.hpp"

namespace weft::detail {
namespace {

constexpr std::int64_t max_header_bytes = 1 << 20;

/// What follows `key` in the header, which is a Python dict.
std::string_view after_key(std::string_view header, std::string_view key, const File& file) {
  const std::size_t colon = header.find(':', header.find(key));
  if (colon == std::string_view::npos) {
    file_is_damaged(file.path(), fmt::format("its header has no '{}'", key));
  }
  return without_blanks(header.substr(colon + 1));
}

void parse_type(std::string_view text, StoredFile& stored) {
  constexpr std::string_view kinds = "uif";
  const bool is_plain =
      text.size() >= 5 && text[0] == text[4] && kinds.find(text[2]) != std::string_view::npos;
  const auto type =
      is_plain
          ? element_type_named(fmt::format("{}{}", "UIF"[kinds.find(text[2])], 8 * (text[3] - '0')))
          : std::nullopt;
  if (!type || !can_hold_ids(*type)) {
    bad_input("'{}' holds the type {}, which is not one for ids; save it as integers",
              stored.facts.path.string(),
              text.substr(0, std::min<std::size_t>(text.find(','), 40)));
  }
  stored.facts.type = *type;
  stored.is_big_endian = text[1] == '>';
}

/// Returns how many axes are longer than 1.
int parse_shape(std::string_view text, StoredFile& stored) {
  const std::size_t end = text.find(')');
  bool is_sound = text.starts_with('(') && end != std::string_view::npos;
  int long_axes = 0;
  stored.facts.tokens = 1;
  for (std::string_view part : split_at(is_sound ? text.substr(1, end - 1) : "", ',')) {
    part = without_blanks(part);
    if (part.empty()) continue;
    std::int64_t extent = -1;
    std::from_chars(part.data(), part.data() + part.size(), extent);
    is_sound = is_sound && extent >= 0 &&
               !__builtin_mul_overflow(stored.facts.tokens, extent, &stored.facts.tokens);
    long_axes += extent > 1 ? 1 : 0;
    if (extent > 1) stored.row_tokens = extent;
  }
  if (!is_sound) file_is_damaged(stored.facts.path, "its header has no valid shape");
  return long_axes;
}

}  // namespace

void parse_npy(const File& file, std::string_view start, StoredFile& stored) {
  const int version = static_cast<unsigned char>(start[6]);
  const std::int64_t length =
      version == 1 ? number_at<std::uint16_t>(start, 8) : number_at<std::uint32_t>(start, 8);
  if (version < 1 || version > 3 || length > max_header_bytes) {
    if (length > file.size())
      file_is_damaged(file.path(), fmt::format("it claims a header of {} bytes", length));
    file_is_unsupported(
        file.path(),
        fmt::format("it has version {} and a header of {} bytes, not 1 to 3 and up to 1 MiB",
                    version, length));
  }
  const std::int64_t prefix = version == 1 ? 10 : 12;
  std::string header(static_cast<std::size_t>(length), '\0');
  file.read_at(prefix, std::as_writable_bytes(std::span(header)));
  stored.header_bytes = prefix + length;
  parse_type(after_key(header, "descr", file), stored);
  if (parse_shape(after_key(header, "shape", file), stored) > 1 &&
      !after_key(header, "fortran_order", file).starts_with("False")) {
    bad_input("'{}' is in Fortran order; save numpy.ascontiguousarray of it", file.path().string());
  }
}

}  // namespace weft::detail
