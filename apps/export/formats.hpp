#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>

namespace weft::app {

enum class VectorsFormat { binary, text, npy, safetensors };

std::string_view name_of(VectorsFormat format);
VectorsFormat vectors_format_named(const std::string& name);
VectorsFormat vectors_format_by_extension(const std::filesystem::path& file);

/// Whether the words stand in the file itself.
inline bool holds_words(VectorsFormat format) {
  return format == VectorsFormat::binary || format == VectorsFormat::text;
}

/// A file is its header and then its rows.
std::string header_in(VectorsFormat format, std::int64_t words, std::int64_t dim);
void append_row(VectorsFormat format, std::string& bytes, std::string_view word,
                std::span<const float> values);

}  // namespace weft::app
