#pragma once

#include <string>
#include <vector>

#include "weft/checkpoint/detail/formats/index.hpp"
#include "weft/checkpoint/detail/formats/manifest.hpp"
#include "weft/reshard/detail/flat_state.hpp"

namespace weft::detail {

/// A part of an item's box that this rank writes.
struct Slice {
  std::size_t item = 0;
  Region box;
  int twin = -1;  ///< A rank in another failure group that has the same values, as `twin_item`.
  std::size_t twin_item = 0;
};

/// A piece in a file. Its bytes are those of its slices, one after another.
struct PlannedPiece {
  Region box;
  Location location;
  std::vector<Slice> slices;
};

struct PlannedFile {
  FileId id;
  std::string header;
  std::int64_t bytes = 0;
  std::vector<PlannedPiece> pieces;  ///< In the order of their bytes.
};

/// What a planner's answers tell this rank to write.
std::vector<Slice> slices_in(const PeerMessages& answers);

/// Lays out one rank's files, from the part `first.part` on.
std::vector<PlannedFile> plan_files(std::span<const Item> items, std::vector<Slice> slices,
                                    FileId first);

/// Tells each planner where its tensors' pieces go.
PeerMessages placements_of(std::span<const Item> items, std::span<const PlannedFile> files,
                           const Planners& planners);

/// The bytes of a planner's index file, from the placements that it has received.
std::string index_from(const PeerMessages& placements);

}  // namespace weft::detail
