#include "weft/data/detail/reading/mapped_tokens.hpp"

#include "weft/data/detail/reading/widen.hpp"

namespace weft::detail {
namespace {

constexpr std::int64_t segment_tokens = 1 << 24;

// Enough for the runs of a shuffle window. Linux allows a process 65,530 mappings by default.
constexpr std::size_t most_segments = 4096;
constexpr int most_in_process = 32'768;

}  // namespace

MappedTokens::MappedTokens(std::shared_ptr<const Catalogue> catalogue)
    : catalogue_(std::move(catalogue)) {
  std::size_t count = 0;
  for (const StoredFile& file : catalogue_->files) {
    first_segments_.push_back(count);
    count += static_cast<std::size_t>(file.stored() / segment_tokens) + 1;
  }
  segments_.resize(count);
}

std::size_t MappedTokens::segment_of(std::size_t file, std::int64_t token) const {
  return first_segments_[file] + static_cast<std::size_t>(token / segment_tokens);
}

const Mapping& MappedTokens::mapping_at(std::size_t file, std::int64_t token) {
  const std::size_t segment = segment_of(file, token);
  if (segments_[segment]) return *segments_[segment];
  if (by_age_.size() == most_segments ||
      (!by_age_.empty() && Mapping::count() >= most_in_process)) {
    segments_[by_age_.front()].reset();
    by_age_.pop_front();
  }
  const StoredFile& stored = catalogue_->files[file];
  const std::int64_t first = token - token % segment_tokens;
  const std::int64_t begin = stored.offset_of(first);
  const std::int64_t end = std::min(stored.offset_of(first + segment_tokens), stored.bytes());
  segments_[segment] = std::make_unique<Mapping>(reopen(stored), begin, end - begin);
  by_age_.push_back(segment);
  return *segments_[segment];
}

void MappedTokens::read(std::int64_t position, std::span<std::int64_t> ids,
                        const std::byte* upcoming) {
  catalogue_->for_each_part(
      position, ids, [&](std::size_t file, std::int64_t first, std::span<std::int64_t> part) {
        read_stored(file, first, part, upcoming);
      });
}

void MappedTokens::read_stored(std::size_t file, std::int64_t first, std::span<std::int64_t> ids,
                               const std::byte* upcoming) {
  const StoredFile& stored = catalogue_->files[file];
  const ElementType type = stored.facts.type;
  while (!ids.empty()) {
    const std::int64_t offset = first % segment_tokens;
    const auto part =
        ids.first(std::min(ids.size(), static_cast<std::size_t>(segment_tokens - offset)));
    const std::byte* const bytes = mapping_at(file, first).data() + offset * size_of(type);
    std::uint64_t largest = 0;
    if (survives_bus_errors(
            [&] { largest = widen(type, stored.is_big_endian, bytes, part, upcoming); })) {
      check_ids(stored, first, part, largest);
    } else {
      read_ids(stored, reopen(stored), first, part);  // which says what is wrong, if it still is
    }
    first += std::ssize(part);
    ids = ids.subspan(part.size());
  }
}

const std::byte* MappedTokens::address_hint(std::int64_t position) const {
  const std::size_t file = catalogue_->file_at(position);
  const std::int64_t first = position - catalogue_->starts[file];
  const Mapping* const mapping = segments_[segment_of(file, first)].get();
  if (mapping == nullptr) return nullptr;
  return mapping->data() + first % segment_tokens * size_of(catalogue_->files[file].facts.type);
}

}  // namespace weft::detail
