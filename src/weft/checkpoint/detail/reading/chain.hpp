#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "weft/checkpoint/detail/formats/index.hpp"
#include "weft/checkpoint/detail/formats/manifest.hpp"
#include "weft/comm/communicator.hpp"

// A *chain* is a full checkpoint, its *base*, and the increments that follow it. Each is a *link*.
namespace weft::detail {

struct FileRange {
  std::string file;
  std::int64_t offset = 0;
  std::int64_t bytes = 0;

  auto operator<=>(const FileRange&) const = default;
};

/// The files of a link, if each is on some nodes only.
class RemoteFiles {
 public:
  RemoteFiles() = default;
  RemoteFiles(const RemoteFiles&) = delete;
  RemoteFiles& operator=(const RemoteFiles&) = delete;
  virtual ~RemoteFiles() = default;

  /// Says of each rank whether it can open the file.
  [[nodiscard]] virtual std::function<bool(int)> openers_of(const std::string& file) const = 0;

  /// Puts the ranges end to end in `memory`. Collective, and throws on all ranks.
  virtual void fetch(std::span<const FileRange> ranges, std::byte* memory) const = 0;
};

struct Link {
  std::filesystem::path path;
  Manifest manifest;
  std::shared_ptr<const RemoteFiles> remote = nullptr;
};

using Chain = std::vector<Link>;  ///< From the base on.

/// A new base is saved sooner, so this is only a limit on what is read.
inline constexpr std::size_t max_links = 256;

/// The checkpoint in `folder`, after those that it needs. Collective.
Chain read_chain(const Communicator& ranks, const std::filesystem::path& folder);

/// Where a link has its changes to a piece's rows. A list that it lacks has no bytes.
struct Patch {
  std::size_t link = 0;
  std::int64_t earlier_first_row = 0;  ///< Of the piece, in the link before.
  std::int64_t first_row = 0;
  Location rows = {};
  Location values = {};
  Location removed = {};
  Location inserted = {};
};

inline std::int64_t rows_listed_at(const Location& list) {
  return list.bytes / std::int64_t{sizeof(std::int64_t)};
}

/// Where the values of a piece of a chain are. It travels as the piece's address. The piece's box
/// and its location's `bytes` are those after all patches.
struct PieceHistory {
  std::size_t link = 0;  ///< The last that has it whole.
  std::vector<Patch> patches = {};

  static PieceHistory decode(std::string_view address);
  [[nodiscard]] std::string encode() const;
};

/// The key of the tensor that an entry of an increment's index is about.
std::string_view patched_key(std::string_view key);

/// Makes `index` that of the chain up to the link `number`, whose own index is `increment`. Throws
/// a `damaged` Error if they do not fit.
void apply_increment(Index& index, Index increment, std::size_t number);

}  // namespace weft::detail
