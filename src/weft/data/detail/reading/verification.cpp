#include "weft/data/detail/reading/verification.hpp"

#include "weft/core/detail/arithmetic.hpp"
#include "weft/core/detail/encoding/checksum.hpp"
#include "weft/data/detail/formats/litpkds.hpp"
#include "weft/data/detail/formats/megatron.hpp"
#include "weft/data/detail/reading/widen.hpp"

namespace weft::detail {
namespace {

/// Of the stored tokens from `first` to `end`, which are all of them if there is a checksum.
std::uint64_t verify_part(Heartbeat& heartbeat, const StoredFile& stored, std::int64_t first,
                          std::int64_t end) {
  const File file = reopen(stored);
  RunningChecksum sum;
  std::vector<std::byte> bytes(static_cast<std::size_t>(stored.header_bytes));
  file.read_at(0, bytes);
  sum.add(bytes);
  std::uint64_t largest = 0;
  for (std::vector<std::int64_t> ids; first < end; first += std::ssize(ids)) {
    ids.resize(static_cast<std::size_t>(std::min<std::int64_t>(end - first, 1 << 16)));
    bytes.resize(ids.size() * static_cast<std::size_t>(size_of(stored.facts.type)));
    file.read_at(stored.offset_of(first), bytes);
    sum.add(bytes);
    largest = std::max(largest, widen(stored.facts.type, stored.is_big_endian, bytes.data(), ids));
    check_ids(stored, first, ids, largest);
    heartbeat.advance(std::ssize(bytes));
  }
  if (!stored.checksum.empty() && sum.finish() != stored.checksum) {
    file_is_damaged(file.path(), "it fails its checksum");
  }
  return largest;
}

}  // namespace

// A rank takes a slice of all the stored tokens. What needs a whole file goes with its first one.
std::int64_t verify_catalogue(Heartbeat& heartbeat, const Catalogue& catalogue) {
  const Communicator& ranks = heartbeat.ranks();
  std::int64_t total = 0;
  std::int64_t total_bytes = 0;
  for (const StoredFile& file : catalogue.files) {
    total += file.stored();
    total_bytes += file.bytes() - file.header_bytes;
  }
  std::uint64_t largest = 0;
  heartbeat.run("verify", total_bytes, [&] {
    if (ranks.rank() == 0 && catalogue.lexicon) catalogue.lexicon->verify();
    std::int64_t first = slice_start(total, ranks.rank(), ranks.size());
    std::int64_t end = slice_start(total, ranks.rank() + 1, ranks.size());
    for (const StoredFile& file : catalogue.files) {
      const bool has_start = first <= 0 && end > 0;
      const bool goes_whole = !file.checksum.empty();
      const std::int64_t from = std::max<std::int64_t>(first, 0);
      const std::int64_t to = goes_whole ? file.stored() : std::min(end, file.stored());
      if (goes_whole ? has_start : from < to) {
        largest = std::max(largest, verify_part(heartbeat, file, from, to));
      }
      if (has_start && file.facts.format == TokenFile::Format::megatron) {
        verify_megatron_index(file, [&] { heartbeat.advance(); });
      }
      first -= file.stored();
      end -= file.stored();
    }
  });
  if (catalogue.loss_mask) verify_catalogue(heartbeat, *catalogue.loss_mask);
  return ranks.all_reduce(static_cast<std::int64_t>(largest), Reduction::max);
}

}  // namespace weft::detail
