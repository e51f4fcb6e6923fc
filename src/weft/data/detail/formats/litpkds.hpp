#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "weft/data/detail/formats/token_file.hpp"

// lit-gpt's chunk files: a 24-byte header, then `chunk_size` tokens.
namespace weft::detail {

inline constexpr std::string_view litpkds_magic = "LITPKDS";
inline constexpr std::int64_t litpkds_header_bytes = 24;
inline constexpr std::int64_t max_chunk_size = std::int64_t{1} << 32U;

/// lit-gpt's "auto" choice, and 64 bits where 32 would not do.
ElementType chunk_type_for(std::int64_t id_count);

/// Such as "chunk_0000000012.bin".
std::string chunk_name(std::string_view prefix, std::int64_t number);

/// The name of the file that would follow in the series; empty if it is not named as one of a
/// series.
std::string successor_of(std::string_view name);

/// The largest id that the type holds. An Error if the format has no such type.
std::int64_t largest_chunk_id(ElementType type);

std::string litpkds_header(ElementType type, std::int64_t chunk_size);

/// Appends ids, which the type must hold.
void append_narrowed(std::string& bytes, ElementType type, std::span<const std::int64_t> ids);

void parse_litpkds(std::string_view header, StoredFile& stored);

}  // namespace weft::detail
