#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "weft/state/sharded_tensor.hpp"

namespace weft::detail {

/// The values of a box that no rank holds as a box, such as the rows of a table that is dealt out
/// by remainder. They pass through host memory in *rounds*, one *slab* of `slab_rows()` rows of
/// the first axis each. Rounds are collective over the replica's ranks, so every one of them
/// takes all `rounds()` in order, with an empty slab once its own box has ended.
class SlabStream {
 public:
  SlabStream() = default;
  SlabStream(const SlabStream&) = delete;
  SlabStream& operator=(const SlabStream&) = delete;
  virtual ~SlabStream() = default;

  [[nodiscard]] virtual std::int64_t slab_rows() const = 0;
  [[nodiscard]] virtual std::int64_t rounds() const = 0;
  virtual void save(std::int64_t round, std::span<std::byte> slab) = 0;
  virtual void load(std::int64_t round, std::span<const std::byte> slab) = 0;
};

struct Piece {
  std::string key;
  ShardedTensor tensor;
  std::shared_ptr<SlabStream> stream;  ///< When set, it stands in for `tensor.host_data`.
};

/// What a State describes.
struct Contents {
  std::vector<Piece> pieces;
  std::multimap<std::string, std::int64_t*> counters;
  std::multimap<std::string, std::string> settings;
};

}  // namespace weft::detail
