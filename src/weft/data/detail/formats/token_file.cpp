#include "weft/data/detail/formats/token_file.hpp"

#include <algorithm>
#include <vector>

#include "weft/core/detail/encoding/little_endian.hpp"
#include "weft/core/detail/fail.hpp"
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

FileFormat kind_of(const fs::path& path, std::string_view start) {
  if (path.extension() == ".bin" && path_exists(index_beside(path))) return FileFormat::megatron;
  if (start.starts_with(litpkds_magic)) return FileFormat::litpkds;
  if (start.starts_with(npy_magic)) return FileFormat::npy;
  const auto magic = number_at<std::int32_t>(start, 0);
  return magic == llmc_gpt2_magic || magic == llmc_llama3_magic ? FileFormat::llmc
                                                                : FileFormat::bare;
}

void parse_llmc(std::string_view start, StoredFile& stored) {
  const bool is_gpt2 = number_at<std::int32_t>(start, 0) == llmc_gpt2_magic;
  const int known = is_gpt2 ? 1 : 7;
  if (const auto version = number_at<std::int32_t>(start, 4); version != known) {
    bad_input("'{}' is an llm.c file of version {}, and Weft reads version {}; convert it to .npy",
              stored.facts.path.string(), version, known);
  }
  stored.facts.type = is_gpt2 ? ElementType::u16 : ElementType::u32;
  stored.facts.tokens = number_at<std::int32_t>(start, 8);
  stored.header_bytes = 1024;
}

void measure_bare(const File& file, std::optional<ElementType> type, StoredFile& stored) {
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

void file_is_damaged(const fs::path& path, std::string_view reason) {
  damaged("'{}' is damaged: {}; copy it again, or make it anew", path.string(), reason);
}

bool is_token_file(const fs::path& path) {
  return kind_of(path, start_of(File::open(path, Error::Kind::input))) != FileFormat::bare;
}

StoredFile examine_token_file(const File& file, std::optional<ElementType> bare_type) {
  const std::string start = start_of(file);
  StoredFile stored;
  stored.facts.path = file.path();
  stored.facts.format = kind_of(file.path(), start);
  switch (stored.facts.format) {
    case FileFormat::litpkds:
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
    case FileFormat::bare:
      measure_bare(file, bare_type, stored);
  }
  if (stored.facts.tokens < 0 || stored.facts.tokens > max_file_tokens) {
    file_is_damaged(file.path(), fmt::format("its header counts {} tokens", stored.facts.tokens));
  }
  check_size(stored, file);
  return stored;
}

File reopen(const StoredFile& stored) {
  File file = File::open(stored.facts.path, Error::Kind::damaged);
  if (stored.pack) stored.pack->check();
  check_size(stored, file);
  return file;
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
  file_is_damaged(stored.facts.path,
                  *bad < 0 ? fmt::format("token {} is negative or not a whole number, read as {}",
                                         place, name_of(stored.facts.type))
                           : fmt::format("token {} is the id {}, and the last valid one is {}",
                                         place, *bad, stored.largest_id));
}

}  // namespace weft::detail
