#include "weft/data/detail/formats/litpkds.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include "weft/core/detail/encoding/little_endian.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/data/detail/reading/widen.hpp"

namespace weft::detail {
namespace {

// A type's code is its place here, from 1.
constexpr std::array coded_types{ElementType::u8,  ElementType::i8,  ElementType::i16,
                                 ElementType::i32, ElementType::i64, ElementType::f32,
                                 ElementType::f64, ElementType::u16};

}  // namespace

ElementType chunk_type_for(std::int64_t id_count) {
  if (id_count < 65500) return ElementType::u16;
  return id_count - 1 <= INT32_MAX ? ElementType::i32 : ElementType::i64;
}

std::string chunk_name(std::string_view prefix, std::int64_t number) {
  return fmt::format("{}_{:010}.bin", prefix, number);
}

std::string successor_of(std::string_view name) {
  const std::size_t mark = name.rfind('_');
  if (mark == std::string_view::npos) return {};
  std::uint32_t number = 0;
  std::from_chars(name.data() + mark + 1, name.data() + name.size(), number);
  const std::string_view prefix = name.substr(0, mark);
  return chunk_name(prefix, number) == name ? chunk_name(prefix, std::int64_t{number} + 1) : "";
}

std::int64_t largest_chunk_id(ElementType type) {
  if (std::ranges::find(coded_types, type) == coded_types.end()) {
    bad_input("LITPKDS files cannot have the type {}; use U16, I32 or I64", name_of(type));
  }
  return with_id_type(type, []<class Stored>(Stored) {
    return INT64_MAX >> (63 - std::min(std::numeric_limits<Stored>::digits, 63));
  });
}

std::string litpkds_header(ElementType type, std::int64_t chunk_size) {
  std::string header(litpkds_magic);
  append_number<std::uint64_t>(header, 1);
  header += static_cast<char>(std::ranges::find(coded_types, type) - coded_types.begin() + 1);
  append_number(header, chunk_size);
  return header;
}

void append_narrowed(std::string& bytes, ElementType type, std::span<const std::int64_t> ids) {
  with_id_type(type, [&]<class Stored>(Stored) {
    const std::size_t start = bytes.size();
    bytes.resize(start + ids.size() * sizeof(Stored));
    char* target = bytes.data() + start;
    for (const std::int64_t id : ids) {
      const auto narrowed = static_cast<Stored>(id);
      std::memcpy(target, &narrowed, sizeof narrowed);
      target += sizeof narrowed;
    }
  });
}

void parse_litpkds(std::string_view header, StoredFile& stored) {
  const auto version = number_at<std::uint64_t>(header, 7);
  const std::size_t code = number_at<std::uint8_t>(header, 15);
  if (version != 1 || code < 1 || code > coded_types.size()) {
    file_is_unsupported(
        stored.facts.path,
        fmt::format(
            "its header has version {} and type {}, not 1 and one of 1 to 8; convert it to .npy",
            version, code));
  }
  stored.facts.type = coded_types[code - 1];
  stored.facts.tokens = number_at<std::int64_t>(header, 16);
  stored.header_bytes = litpkds_header_bytes;
}

}  // namespace weft::detail
