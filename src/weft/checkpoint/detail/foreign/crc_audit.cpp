#include "weft/checkpoint/detail/foreign/crc_audit.hpp"

#include <algorithm>

#include "weft/checkpoint/detail/foreign/listing.hpp"
#include "weft/comm/detail/patterns/deliver.hpp"
#include "weft/core/detail/encoding/checksum.hpp"

namespace weft::detail {

void CrcAudit::note(int file, const Storage& storage, std::string_view key, std::int64_t offset,
                    std::string_view bytes) {
  Tally& tally = tallies_[{file, storage.position, storage.bytes, storage.crc.value()}];
  if (tally.key.empty()) tally.key = key;
  if (bytes.empty()) return;
  if (!tally.stretches.empty()) {
    Stretch& last = tally.stretches.back();
    const std::int64_t end = last.offset + last.bytes;
    if (offset >= last.offset && offset + std::ssize(bytes) <= end) return;
    // The first stays apart, since the rank before may have read that block too.
    if (offset == end && tally.stretches.size() > 1) {
      last.crc = crc_of(bytes, last.crc);
      last.bytes += std::ssize(bytes);
      return;
    }
  }
  tally.stretches.push_back({offset, std::ssize(bytes), crc_of(bytes)});
}

void CrcAudit::send_to_owners(const Communicator& ranks) {
  Mail mail;
  for (const auto& [id, tally] : std::exchange(tallies_, {})) {
    const auto& [file, position, bytes, crc] = id;
    Encoder out;
    out.number(file).number(position).number(bytes).number(crc);
    const auto owner = static_cast<int>(hash_of(out.bytes()) % static_cast<unsigned>(ranks.size()));
    out.text(tally.key).number(std::ssize(tally.stretches));
    for (const Stretch& stretch : tally.stretches)
      out.number(stretch.offset).number(stretch.bytes).number(stretch.crc);
    mail[owner].bytes() += out.bytes();
  }
  for (const auto& [rank, letter] : deliver(ranks, mail)) {
    for (Decoder in(letter.bytes()); in.has_more();) {
      const auto take_crc = [&] { return static_cast<std::uint32_t>(in.number()); };
      Tally& tally = tallies_[Id{in.small_number(), in.number(), in.number(), take_crc()}];
      tally.key = in.text();
      for (std::int64_t left = in.number(); left > 0; --left)
        tally.stretches.push_back({in.number(), in.number(), take_crc()});
    }
  }
}

bool CrcAudit::passes(const Id& id, std::vector<Stretch>& stretches,
                      const std::filesystem::path& path, bool was_sound, Crew& crew) {
  const auto& [number, position, bytes, expected] = id;
  std::ranges::sort(stretches, {},
                    [](const Stretch& one) { return std::pair(one.offset, -one.bytes); });
  stretches.push_back({bytes, 0, 0});
  std::optional<File> file;
  std::uint32_t crc = 0;
  std::int64_t end = 0;
  for (const Stretch& stretch : stretches) {
    while (end < stretch.offset) {
      if (was_sound) return true;
      if (!file) file = open_part(path);
      const std::string gap =
          Window(*file).read(position + end, std::min<std::int64_t>(stretch.offset - end, 1 << 18));
      crc = crc_of(gap, crc);
      end += std::ssize(gap);
      gap_bytes += std::ssize(gap);
      crew.advance(std::ssize(gap));
    }
    if (stretch.offset < end) continue;
    crc = joined_crc(crc, stretch.crc, stretch.bytes);
    end += stretch.bytes;
  }
  return crc == expected;
}

std::map<int, std::string> CrcAudit::settle(
    Crew& crew, const std::function<std::filesystem::path(int)>& path_of, std::set<Id>& sound) {
  send_to_owners(crew.ranks());
  std::map<int, std::string> faults;
  crew.run("check CRCs", 0, [&] {
    for (auto& entry : std::exchange(tallies_, {})) {
      const Id& id = entry.first;
      const std::filesystem::path path = path_of(std::get<0>(id));
      const auto check = [&] {
        return passes(id, entry.second.stretches, path, sound.contains(id), crew);
      };
      if (reading(path, check)) {
        sound.insert(id);
        continue;
      }
      faults.emplace(std::get<0>(id),
                     fmt::format("'{}' is damaged: the values of '{}' from byte {} fail their CRC",
                                 path.string(), entry.second.key, std::get<1>(id)));
    }
  });
  return faults;
}

}  // namespace weft::detail
