#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "weft/core/detail/io/mapping.hpp"
#include "weft/data/detail/order/schedule.hpp"
#include "weft/data/detail/records/record_files.hpp"
#include "weft/data/detail/records/serving/record_order.hpp"

namespace weft::detail {

/// Where a batch's arrays lie in its block of words. The first words say where the values of each
/// column start, since those of the lists come last and vary in size.
struct RecordBatchLayout {
  std::vector<RecordColumn> columns;
  std::vector<std::int64_t> values;   ///< Of a column that is not a list.
  std::vector<std::int64_t> offsets;  ///< Of a list.

  /// The same again for each microbatch in turn, starting at 0 in each.
  std::vector<std::int64_t> microbatch_offsets;

  std::int64_t lists = 0;  ///< Where their values start.
};

/// Copies stretches of records from mapped chunks into batches.
class RecordSchedule final : public ElasticSchedule {
 public:
  RecordSchedule(const Communicator& ranks, const Records& records,
                 const RecordLoaderOptions& options);

  [[nodiscard]] const RecordBatchLayout& layout() const { return layout_; }

  HostBatch read(std::int64_t position, std::int64_t* words) override;

 private:
  /// Consecutive records of one chunk.
  struct Piece {
    std::size_t chunk;
    std::int64_t first;
    std::int64_t count;
  };

  struct MappedChunk {
    MappedChunk(const RecordManifest& manifest, std::size_t chunk)
        : layout(manifest.columns, manifest.chunks[chunk]),
          mapping(manifest.open(chunk), 0, layout.bytes) {}

    ChunkLayout layout;
    Mapping mapping;
  };

  void lay_out();
  void find_pieces(Segment samples);
  const MappedChunk& mapped(std::size_t chunk);
  template <class Work>
  void guarded(std::size_t chunk, const Work& work);
  void copy_rows(std::int64_t* words);
  void prefetch(const Piece& piece) const;
  void copy_offsets(const Piece& piece, std::size_t column, std::int64_t* offsets);
  void copy_lists(std::int64_t* words, Segment rows, std::int64_t samples);

  RecordRange range_;
  RecordOrder order_;
  RecordBatchLayout layout_;
  std::vector<std::int64_t> widths_;  // of each column's values, in bytes
  std::vector<std::size_t> plain_columns_;
  std::vector<std::size_t> list_columns_;
  std::vector<std::unique_ptr<MappedChunk>> chunks_;  // null unless mapped
  std::deque<std::size_t> by_age_;

  // Of the batch being read.
  std::vector<Segment> stretches_;
  std::vector<Piece> pieces_;
  std::vector<Segment> listed_;  // the values of each piece's lists, within its chunk
};

}  // namespace weft::detail
