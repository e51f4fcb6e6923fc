#include "weft/data/detail/formats/token_file.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include "weft/core/detail/encoding/little_endian.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/log.hpp"
#include "weft/data/detail/formats/litdata.hpp"
#include "weft/data/detail/formats/litpkds.hpp"
#include "weft/data/detail/formats/megatron.hpp"
#include "weft/data/detail/formats/npy.hpp"
#include "weft/data/detail/reading/pack_watch.hpp"
#include "weft/data/detail/reading/widen.hpp"

namespace weft::detail {
namespace {

namespace fs = std::filesystem;
using FileFormat = TokenFile::Format;

constexpr std::int32_t llmc_gpt2_magic = 20240520;
constexpr std::int32_t llmc_llama3_magic = 20240801;

/// Filled up with zeros, if the file is shorter.
std::string start_of(const File& file) {
  std::string start(litpkds_header_bytes, '\0');
  const auto count = static_cast<std::size_t>(std::min(file.size(), std::ssize(start)));
  file.read_at(0, std::as_writable_bytes(std::span(start).first(count)));
  return start;
}

FileFormat kind_of(const File& file, std::string_view start) {
  const fs::path& path = file.path();
  if (path.extension() == ".bin" && path_exists(index_beside(path))) return FileFormat::megatron;
  // A text may start with that word too, but not with a version after it.
  if (start.starts_with(litpkds_magic) && start[7] > 0 && start[7] < '\t')
    return FileFormat::litpkds;
  if (is_litdata_chunk(file)) return FileFormat::litdata;
  if (start.starts_with(npy_magic)) return FileFormat::npy;
  const auto magic = number_at<std::int32_t>(start, 0);
  return magic == llmc_gpt2_magic || magic == llmc_llama3_magic ? FileFormat::llmc
                                                                : FileFormat::bare;
}

void parse_llmc(std::string_view start, StoredFile& stored) {
  const bool is_gpt2 = number_at<std::int32_t>(start, 0) == llmc_gpt2_magic;
  const int known = is_gpt2 ? 1 : 7;
  if (const auto version = number_at<std::int32_t>(start, 4); version != known) {
    file_is_unsupported(stored.facts.path,
                        fmt::format("it is an llm.c file of version {}, not {}; convert it to .npy",
                                    version, known));
  }
  stored.facts.type = is_gpt2 ? ElementType::u16 : ElementType::u32;
  stored.facts.tokens = number_at<std::int32_t>(start, 8);
  stored.header_bytes = 1024;
}

/// Bare ids may start with any bytes, so this is only for a warning.
std::string_view other_format_of(const File& file, std::string_view start) {
  using namespace std::string_view_literals;
  constexpr std::array<std::pair<std::string_view, std::string_view>, 11> signatures{
      {{"\x1f\x8b\x08", "gzip"},
       {"\x28\xb5\x2f\xfd", "zstd"},
       {"\xfd\x37\x7a\x58", "xz"},
       {"PK\x03\x04", "ZIP, .npz or torch.save"},
       {"PAR1", "Parquet"},
       {"ARROW1", "Arrow"},
       {"\x89HDF", "HDF5"},
       {"GGUF", "GGUF"},
       {"MMIDIDX", "Megatron index"},
       {"\x80\x04\x95", "pickle"},
       {"\x80\x05\x95", "pickle"}}};
  for (const auto& [signature, name] : signatures) {
    if (start.starts_with(signature)) return name;
  }
  const auto length = number_at<std::int64_t>(start, 0);
  if (length > 1 && length < file.size() && start.substr(8).starts_with("{\""))
    return "safetensors";
  const auto date = number_at<std::int32_t>(start, 0);
  return date > 20'240'000 && date < 20'270'000 ? "llm.c"sv : ""sv;
}

void measure_bare(const File& file, std::string_view start, std::optional<ElementType> type,
                  StoredFile& stored) {
  if (start.starts_with("WEFTRECS"))
    bad_input("'{}' holds records, and not tokens; name its folder", file.path().string());
  if (!type) {
    bad_input(
        "'{}' has no LITPKDS, llm.c or .npy header, and no .idx beside it. If it holds bare "
        "tokens, "
        "name their type, such as u16; if it is text, pack it with 'weft data pack'",
        file.path().string());
  }
  if (!can_hold_ids(*type)) {
    bad_input("tokens cannot have the type {}; name an integer type", name_of(*type));
  }
  if (file.size() % size_of(*type) != 0) {
    bad_input("'{}' has {} bytes, which is no whole number of {} tokens; check the type",
              file.path().string(), file.size(), name_of(*type));
  }
  if (const std::string_view other = other_format_of(file, start); !other.empty()) {
    warn_once(
        "'{}' starts as a {} file does, but all its bytes are read as {} ids; if it is one, "
        "save its ids as .npy",
        file.path().string(), other, name_of(*type));
  }
  stored.facts.type = *type;
  stored.facts.tokens = file.size() / size_of(*type);
}

void check_size(const StoredFile& stored, const File& file) {
  if (file.size() == stored.bytes()) return;
  file_is_damaged(file.path(),
                  fmt::format("it has {} bytes, not {} (for {} tokens of type {})", file.size(),
                              stored.bytes(), stored.stored(), name_of(stored.facts.type)));
}

}  // namespace

bool is_token_file(const fs::path& path) {
  const File file = File::open(path, Error::Kind::input);
  return kind_of(file, start_of(file)) != FileFormat::bare;
}

StoredFile examine_token_file(const File& file, std::optional<ElementType> bare_type,
                              const LitdataChunk* listed) {
  const std::string start = start_of(file);
  StoredFile stored;
  stored.facts.path = file.path();
  stored.facts.format = listed != nullptr ? FileFormat::litdata : kind_of(file, start);
  switch (stored.facts.format) {
    case FileFormat::litpkds:
      if (file.size() < std::ssize(start))
        file_is_damaged(file.path(), "it ends inside its header");
      parse_litpkds(start, stored);
      break;
    case FileFormat::megatron:
      parse_megatron_index(stored);
      break;
    case FileFormat::llmc:
      parse_llmc(start, stored);
      break;
    case FileFormat::npy:
      parse_npy(file, start, stored);
      break;
    case FileFormat::litdata:
      if (listed == nullptr) {
        bad_input("'{}' is a chunk of litData's, and no sound {} beside it lists it; copy that too",
                  file.path().string(), litdata_index_name);
      }
      parse_litdata(file, *listed, stored);
      break;
    case FileFormat::bare:
      measure_bare(file, start, bare_type, stored);
  }
  if (stored.facts.tokens < 0 || stored.facts.tokens > max_file_tokens) {
    file_is_damaged(file.path(), fmt::format("its header counts {} tokens", stored.facts.tokens));
  }
  check_size(stored, file);
  return stored;
}

File reopen(const StoredFile& stored) {
  const fs::path& path = stored.facts.path;
  if (!stored.pack) {
    if (!path_exists(path)) file_has_changed(path, "was removed or moved");
    File file = File::open(path, Error::Kind::io);
    if (file.size() != stored.bytes())
      file_has_changed(path, fmt::format("went from {} to {} bytes", stored.bytes(), file.size()));
    return file;
  }
  // The folder is checked after the file is open, so that it vouches for what was opened.
  std::optional<File> file;
  try {
    file = File::open(path, Error::Kind::damaged);
  } catch (const Error&) {
    stored.pack->check();
    file = File::open(path, Error::Kind::damaged);  // it may have been on its way in
  }
  stored.pack->check();
  check_size(stored, *file);
  return std::move(*file);
}

void read_ids(const StoredFile& stored, const File& file, std::int64_t first,
              std::span<std::int64_t> ids) {
  constexpr std::size_t most_at_once = 1 << 16;
  std::vector<std::byte> bytes;
  while (!ids.empty()) {
    const auto part = ids.first(std::min(ids.size(), most_at_once));
    bytes.resize(part.size() * static_cast<std::size_t>(size_of(stored.facts.type)));
    file.read_at(stored.offset_of(first), bytes);
    check_ids(stored, first, part,
              widen(stored.facts.type, stored.is_big_endian, bytes.data(), part));
    first += std::ssize(part);
    ids = ids.subspan(part.size());
  }
}

void check_ids(const StoredFile& stored, std::int64_t first, std::span<const std::int64_t> ids,
               std::uint64_t largest) {
  if (largest <= stored.largest_id) return;
  const auto bad = std::ranges::find_if(
      ids, [&](std::int64_t id) { return static_cast<std::uint64_t>(id) > stored.largest_id; });
  const std::int64_t place = first + (bad - ids.begin());
  if (stored.checksum.empty()) {
    bad_input(
        "'{}' does not hold token ids: read as {}, its value {} is negative, not a whole number "
        "or too large; check the file and its type",
        stored.facts.path.string(), name_of(stored.facts.type), place);
  }
  file_is_damaged(stored.facts.path,
                  *bad < 0 ? fmt::format("token {} is negative or not a whole number, read as {}",
                                         place, name_of(stored.facts.type))
                           : fmt::format("token {} is the id {}, and the last valid one is {}",
                                         place, *bad, stored.largest_id));
}

}  // namespace weft::detail
