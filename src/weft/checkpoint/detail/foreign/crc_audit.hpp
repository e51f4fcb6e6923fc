#pragma once

#include <filesystem>
#include <set>

#include "weft/checkpoint/detail/python/zip.hpp"
#include "weft/comm/detail/patterns/heartbeat.hpp"
#include "weft/core/detail/encoding/codec.hpp"

namespace weft::detail {

/// A CRC covers a whole storage, of which each rank may read only a part. So ranks note the CRC of
/// what they read. In the end one rank for each storage joins those, and reads only the gaps.
class CrcAudit {
 public:
  using Id = std::tuple<int, std::int64_t, std::int64_t, std::uint32_t>;  // a file, and a Storage

  /// `bytes` were read from `offset` of a storage that has a CRC. There may be none.
  void note(int file, const Storage& storage, std::string_view key, std::int64_t offset,
            std::string_view bytes);

  /// Removes all that has been noted, and returns it for `add_notes` of any rank or launch.
  std::string take_notes();
  void add_notes(std::string_view notes);

  /// Returns this rank's findings, by file. The gaps of what is `sound` are not read again, and
  /// what passes is added to it. Collective.
  std::map<int, std::string> check(Heartbeat& heartbeat,
                                   const std::function<std::filesystem::path(int)>& path_of,
                                   std::set<Id>& sound);

  std::int64_t gap_bytes = 0;

 private:
  struct Stretch {
    std::int64_t offset;
    std::int64_t bytes;
    std::uint32_t crc;
  };

  struct PartialCrcs {
    std::string key;
    std::vector<Stretch> stretches;
  };

  static void put_note(Encoder& out, const Id& id, const PartialCrcs& partial);
  void send_to_owners(const Communicator& ranks);
  bool passes(const Id& id, std::vector<Stretch>& stretches, const std::filesystem::path& path,
              bool was_sound, Heartbeat& heartbeat);

  std::map<Id, PartialCrcs> partials_;
};

}  // namespace weft::detail
