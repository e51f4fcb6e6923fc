#pragma once

#include "weft/data/detail/records/packing/table_drafts.hpp"
#include "weft/data/detail/records/record_files.hpp"

namespace weft::detail {

/// Shuffles drafts into chunks, in bounded memory. Each record gets a *sort key*, which is a random
/// function of its number, or the number itself if the order is kept. A chunk has a range of keys.
///
/// Ranks first copy their drafts to *runs*, in which the records of each chunk lie together. The
/// writer of a chunk then reads its part of every run, and sorts that. Both calls are collective.
class RecordSort {
 public:
  /// Writes the runs.
  RecordSort(Heartbeat& heartbeat, const std::vector<TableDraft>& drafts,
             const RecordPackOptions& options, std::filesystem::path scratch);

  /// Of the columns, the records and their order.
  [[nodiscard]] const std::string& fingerprint() const { return fingerprint_; }

  [[nodiscard]] std::size_t chunks() const { return chunks_; }

  /// Writes and syncs the chunks, and returns what the manifest says of them.
  std::vector<RecordChunk> write_chunks(const std::filesystem::path& folder);

 private:
  struct Run {
    std::int64_t rank;
    std::int64_t offset;  ///< In that rank's file.
  };

  [[nodiscard]] std::filesystem::path file_of_runs(std::int64_t rank) const;
  [[nodiscard]] std::size_t chunk_of(std::uint64_t key) const;
  std::uint64_t write_runs(std::span<const TableDraft> drafts, std::int64_t number, Encoder& runs);
  void gather(std::size_t chunk, std::string& parts) const;

  Heartbeat& heartbeat_;
  const RecordPackOptions& options_;
  std::filesystem::path scratch_;
  std::int64_t bytes_ = 0;
  std::size_t chunks_ = 0;
  std::uint64_t keys_in_chunk_ = 0;
  std::vector<Run> runs_;
  std::string fingerprint_;
};

}  // namespace weft::detail
