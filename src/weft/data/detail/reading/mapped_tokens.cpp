#include "weft/data/detail/reading/mapped_tokens.hpp"

#include "weft/data/detail/reading/widen.hpp"

namespace weft::detail {
namespace {

constexpr std::int64_t segment_tokens = 1 << 24;

// Enough for the runs of a shuffle window. Linux allows a process 65,530 mappings by default.
constexpr std::size_t most_segments = 4096;
constexpr int most_in_process = 32'768;

}  // namespace

const Mapping& MappedTokens::segment(const Key& key) {
  if (const auto found = segments_.find(key); found != segments_.end()) return found->second;
  if (by_age_.size() == most_segments ||
      (!by_age_.empty() && Mapping::count() >= most_in_process)) {
    segments_.erase(by_age_.front());
    by_age_.pop_front();
  }
  const StoredFile& file = catalogue_->files[key.first];
  const std::int64_t begin = file.offset_of(key.second * segment_tokens);
  const std::int64_t end =
      std::min(file.offset_of((key.second + 1) * segment_tokens), file.bytes());
  const Mapping& mapping =
      segments_.try_emplace(key, reopen(file), begin, end - begin).first->second;
  by_age_.push_back(key);
  return mapping;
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
    const std::byte* const bytes =
        segment({file, first / segment_tokens}).data() + offset * size_of(type);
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
  const auto found = segments_.find({file, first / segment_tokens});
  if (found == segments_.end()) return nullptr;
  return found->second.data() +
         first % segment_tokens * size_of(catalogue_->files[file].facts.type);
}

}  // namespace weft::detail
