#include "weft/checkpoint/detail/foreign/crc_audit.hpp"

#include <algorithm>

#include "weft/checkpoint/detail/foreign/listing.hpp"
#include "weft/comm/detail/patterns/sparse_all_to_all.hpp"
#include "weft/core/detail/encoding/checksum.hpp"

namespace weft::detail {

void CrcAudit::note(int file, const Storage& storage, std::string_view key, std::int64_t offset,
                    std::string_view bytes) {
  PartialCrcs& partial = partials_[{file, storage.position, storage.bytes, storage.crc.value()}];
  if (partial.key.empty()) partial.key = key;
  if (bytes.empty()) return;
  if (!partial.stretches.empty()) {
    Stretch& last = partial.stretches.back();
    const std::int64_t end = last.offset + last.bytes;
    if (offset >= last.offset && offset + std::ssize(bytes) <= end) return;
    // The first stays apart, since the rank before may have read that block too.
    if (offset == end && partial.stretches.size() > 1) {
      last.crc = crc_of(bytes, last.crc);
      last.bytes += std::ssize(bytes);
      return;
    }
  }
  partial.stretches.push_back({offset, std::ssize(bytes), crc_of(bytes)});
}

void CrcAudit::put_note(Encoder& out, const Id& id, const PartialCrcs& partial) {
  const auto& [file, position, bytes, crc] = id;
  out.number(file).number(position).number(bytes).number(crc);
  out.text(partial.key).number(std::ssize(partial.stretches));
  for (const Stretch& stretch : partial.stretches)
    out.number(stretch.offset).number(stretch.bytes).number(stretch.crc);
}

std::string CrcAudit::take_notes() {
  Encoder out;
  for (const auto& [id, partial] : std::exchange(partials_, {})) put_note(out, id, partial);
  return std::move(out.bytes());
}

void CrcAudit::add_notes(std::string_view notes) {
  for (Decoder in(notes); in.has_more();) {
    const auto take_crc = [&] { return static_cast<std::uint32_t>(in.number()); };
    PartialCrcs& partial = partials_[Id{in.small_number(), in.number(), in.number(), take_crc()}];
    partial.key = in.text();
    for (std::int64_t left = in.number(); left > 0; --left)
      partial.stretches.push_back({in.number(), in.number(), take_crc()});
  }
}

void CrcAudit::send_to_owners(const Communicator& ranks) {
  PeerMessages messages;
  for (const auto& [id, partial] : std::exchange(partials_, {})) {
    const auto& [file, position, bytes, crc] = id;
    const std::uint64_t hash =
        hash_of(Encoder().number(file).number(position).number(bytes).number(crc).bytes());
    put_note(messages[static_cast<int>(hash % static_cast<unsigned>(ranks.size()))], id, partial);
  }
  for (const auto& [rank, message] : sparse_all_to_all(ranks, messages)) add_notes(message.bytes());
}

bool CrcAudit::passes(const Id& id, std::vector<Stretch>& stretches,
                      const std::filesystem::path& path, bool was_sound, Heartbeat& heartbeat) {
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
      heartbeat.advance(std::ssize(gap));
    }
    if (stretch.offset < end) continue;
    crc = joined_crc(crc, stretch.crc, stretch.bytes);
    end += stretch.bytes;
  }
  return crc == expected;
}

std::map<int, std::string> CrcAudit::check(Heartbeat& heartbeat,
                                           const std::function<std::filesystem::path(int)>& path_of,
                                           std::set<Id>& sound) {
  send_to_owners(heartbeat.ranks());
  std::map<int, std::string> faults;
  heartbeat.run("check CRCs", 0, [&] {
    for (auto& entry : std::exchange(partials_, {})) {
      const Id& id = entry.first;
      const std::filesystem::path path = path_of(std::get<0>(id));
      const auto check = [&] {
        return passes(id, entry.second.stretches, path, sound.contains(id), heartbeat);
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
