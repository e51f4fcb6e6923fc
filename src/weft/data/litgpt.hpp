#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "weft/data/tokens.hpp"

// lit-gpt's packed datasets: the same files, and the same order for every seed. That order depends
// on the number of ranks. All calls are local; `Loader::in_litgpt_order` makes batches of it.
namespace weft {

struct PackedDatasetBuilderOptions {
  std::int64_t chunk_size = 0;
  std::int64_t sep_token = 0;  ///< Pads the last file.

  /// Above every id, added tokens included. Unless `type` is given it chooses one, as "auto" does.
  std::optional<std::int64_t> vocab_size = std::nullopt;
  std::optional<ElementType> type = std::nullopt;

  /// Whether `sep_token` also ends each array.
  bool separate_arrays = false;

  /// Whether a flush with nothing pending writes a file of padding, as lit-gpt's does.
  bool pad_empty_flush = false;
};

/// Writes PREFIX_0000000000.bin and its successors. Each appears whole, and none is overwritten.
class PackedDatasetBuilder {
 public:
  PackedDatasetBuilder(const std::filesystem::path& folder, std::string prefix,
                       const PackedDatasetBuilderOptions& options);
  PackedDatasetBuilder(const PackedDatasetBuilder&) = delete;
  PackedDatasetBuilder& operator=(const PackedDatasetBuilder&) = delete;

  /// Flushes what is pending, unless an exception is passing. A failure can then only be printed.
  ~PackedDatasetBuilder();

  /// An id that does not fit is an Error, and none of the array is added.
  void add(std::span<const std::int64_t> ids);

  /// Pads the pending tokens to a chunk, and writes it. Readers know only the last file of a series
  /// to be padded, so after an `add` that follows, this padding is data.
  void flush();

  /// The tokens added, which leaves out the padding.
  [[nodiscard]] std::int64_t size() const;
  [[nodiscard]] const std::vector<std::filesystem::path>& files() const;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

struct PackedDatasetOptions {
  std::int64_t n_chunks = 1;  ///< Files whose blocks are shuffled together.
  std::int64_t block_size = 0;
  std::uint64_t seed = 12345;
  bool shuffle = true;
  bool wrap = false;

  /// With W workers on each rank, a worker's shard is rank x W + worker, of ranks x W.
  std::int64_t shard = 0;
  std::int64_t shards = 1;
};

/// What lit-gpt's order never reads, over all shards.
struct UnreadData {
  std::int64_t files = 0;
  std::int64_t tokens = 0;  ///< In those files, and after the last block of the others.
};

/// One shard of some LITPKDS files, which must all have one type and size. As in lit-gpt, padding
/// is served too.
class PackedDataset {
 public:
  PackedDataset(const Tokens& tokens, const PackedDatasetOptions& options);
  PackedDataset(PackedDataset&& other) noexcept;
  PackedDataset& operator=(PackedDataset&& other) noexcept;
  ~PackedDataset();

  /// Fills `block`, of `block_size` ids. False at the end.
  bool next(std::span<std::int64_t> block);

  /// The blocks in the shard; nothing with `wrap`.
  [[nodiscard]] std::optional<std::int64_t> size() const;

  /// The blocks served so far, which is the whole state. Seeking replays the shuffles, and reads
  /// no file.
  [[nodiscard]] std::int64_t position() const;
  void seek(std::int64_t position);

  [[nodiscard]] UnreadData unread() const;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

/// Draws each block from one of several datasets, and ends when it draws one that has ended.
class CombinedDataset {
 public:
  /// Every source gets `options`, and the draws take its seed too.
  CombinedDataset(const Mix& mix, const PackedDatasetOptions& options);
  CombinedDataset(CombinedDataset&& other) noexcept;
  CombinedDataset& operator=(CombinedDataset&& other) noexcept;
  ~CombinedDataset();

  /// Fills `block`, and returns which source it came from. Nothing at the end.
  std::optional<std::size_t> next(std::span<std::int64_t> block);

  /// As PackedDataset's. Both `size` and `seek` replay the draws.
  [[nodiscard]] std::optional<std::int64_t> size() const;
  [[nodiscard]] std::int64_t position() const;
  void seek(std::int64_t position);
  [[nodiscard]] UnreadData unread() const;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace weft
