#include "export/formats.hpp"

#include <array>

#include "common/command.hpp"
#include "common/vectors_file.hpp"

namespace weft::app {
namespace {

constexpr std::array vectors_format_names{"binary", "text", "npy", "safetensors"};

/// `magic`, the length of `text` in `length_bytes`, and `text`, with blanks before its `ending` so
/// that the values start at a multiple of 64 bytes.
std::string padded_header(std::string magic, std::size_t length_bytes, std::string text,
                          std::string_view ending) {
  const std::size_t bytes = magic.size() + length_bytes + text.size() + ending.size();
  text.append((64 - bytes % 64) % 64, ' ').append(ending);
  for (std::size_t at = 0; at < length_bytes; ++at)
    magic += static_cast<char>(std::uint64_t{text.size()} >> 8 * at);
  return magic + text;
}

}  // namespace

std::string_view name_of(VectorsFormat format) {
  return vectors_format_names.at(static_cast<std::size_t>(format));
}

VectorsFormat vectors_format_named(const std::string& name) {
  for (std::size_t at = 0; at < vectors_format_names.size(); ++at) {
    if (upper_case(name) == upper_case(vectors_format_names.at(at)))
      return static_cast<VectorsFormat>(at);
  }
  bad_input("'{}' is not a format for vectors; use binary, text, npy or safetensors", name);
}

VectorsFormat vectors_format_by_extension(const std::filesystem::path& file) {
  const std::string extension = upper_case(file.extension().string());
  if (extension == ".BIN") return VectorsFormat::binary;
  if (extension == ".TXT" || extension == ".VEC") return VectorsFormat::text;
  if (extension == ".NPY") return VectorsFormat::npy;
  if (extension == ".SAFETENSORS") return VectorsFormat::safetensors;
  bad_input(
      "the name '{}' does not tell the format; end it in .bin, .txt, .vec, .npy or .safetensors, "
      "or give --to",
      file.string());
}

std::string header_in(VectorsFormat format, std::int64_t words, std::int64_t dim) {
  if (holds_words(format)) return vectors_header(words, dim);
  if (format == VectorsFormat::npy) {
    return padded_header(
        {"\x93NUMPY\x01\0", 8}, 2,
        fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': ({}, {}), }}", words, dim),
        "\n");
  }
  return padded_header(
      "", 8,
      fmt::format(R"({{"weight":{{"dtype":"F32","shape":[{},{}],"data_offsets":[0,{}]}}}})", words,
                  dim, words * dim * std::int64_t{sizeof(float)}),
      "");
}

void append_row(VectorsFormat format, std::string& bytes, std::string_view word,
                std::span<const float> values) {
  if (format == VectorsFormat::binary) return append_vector(bytes, word, values);
  if (format == VectorsFormat::text) return append_vector_as_text(bytes, word, values);
  bytes.append(reinterpret_cast<const char*>(values.data()), values.size_bytes());
}

}  // namespace weft::app
