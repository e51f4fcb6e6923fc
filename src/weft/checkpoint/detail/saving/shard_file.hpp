#pragma once

#include "weft/checkpoint/detail/saving/save_plan.hpp"
#include "weft/core/detail/encoding/checksum.hpp"
#include "weft/core/detail/io/file_writer.hpp"

// The files of a checkpoint in Weft's own format, wherever their values come from.
namespace weft::detail {

using FileRecords = std::map<std::string, FileRecord>;

/// One safetensors file. Its header is written last, when it has all the checksums.
class ShardFile {
 public:
  ShardFile(const std::filesystem::path& folder, const PlannedFile& plan)
      : ShardFile(File::create(folder / plan.id.name()), plan) {}
  ShardFile(File file, const PlannedFile& plan)
      : file_(std::move(file)), plan_(plan), header_(plan.header) {}

  /// Also a part of a piece, from the start of one of its blocks.
  void begin(const Location& piece);
  void append(std::span<const std::byte> bytes);
  void finish(FileRecords& records);

  /// Those of what has been appended, and the way to give those of what the file had already.
  [[nodiscard]] std::string checksums_of(const Location& piece) const;
  void set_checksums(const Location& piece, std::string_view checksums);

  [[nodiscard]] const std::string& header() const { return header_; }
  [[nodiscard]] FileWriter& writer() { return file_; }

 private:
  void add_to_checksums(std::span<const std::byte> bytes);

  FileWriter file_;
  const PlannedFile& plan_;
  std::string header_;
  RunningChecksum running_;
  std::int64_t block_ = 0;
  std::int64_t left_in_block_ = 0;
  std::int64_t left_in_piece_ = 0;
};

/// Writes and syncs the plan's index, if it is a planner's. Local.
void write_index(const std::filesystem::path& folder, const SavePlan& plan, FileRecords& records);

/// Those of all ranks, on rank 0. Collective.
FileRecords gather_records(const Communicator& ranks, const FileRecords& records);

/// Checks that all the manifest's files are there, and writes it.
void finish_checkpoint(const std::filesystem::path& folder, const Manifest& manifest);

}  // namespace weft::detail
