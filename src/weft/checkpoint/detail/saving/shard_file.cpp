#include "weft/checkpoint/detail/saving/shard_file.hpp"

#include <set>

#include "weft/checkpoint/detail/formats/safetensors.hpp"
#include "weft/checkpoint/detail/granularity.hpp"
#include "weft/core/detail/fail.hpp"

namespace weft::detail {
namespace {

namespace fs = std::filesystem;

std::size_t place_of_checksum(std::int64_t block) {
  return first_checksum_byte + static_cast<std::size_t>(block) * checksum_digits;
}

}  // namespace

void ShardFile::begin(const Location& piece) {
  file_.seek(piece.position);
  block_ = piece.first_block;
  left_in_piece_ = piece.bytes;
}

void ShardFile::append(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const auto part = bytes.first(std::min<std::size_t>(bytes.size(), FileWriter::write_bytes));
    add_to_checksums(part);
    file_.append(part);
    bytes = bytes.subspan(part.size());
  }
}

void ShardFile::finish(FileRecords& records) {
  file_.seek(0);
  file_.append(header_);
  file_.finish();
  records[plan_.id.name()] = {plan_.bytes, std::ssize(header_), checksum(header_)};
}

std::string ShardFile::checksums_of(const Location& piece) const {
  const auto blocks = static_cast<std::size_t>(divide_up(piece.bytes, granularity().block_bytes));
  return header_.substr(place_of_checksum(piece.first_block), blocks * checksum_digits);
}

void ShardFile::set_checksums(const Location& piece, std::string_view checksums) {
  header_.replace(place_of_checksum(piece.first_block), checksums.size(), checksums);
}

void ShardFile::add_to_checksums(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    if (left_in_block_ == 0) left_in_block_ = std::min(granularity().block_bytes, left_in_piece_);
    const auto part = bytes.first(std::min(bytes.size(), static_cast<std::size_t>(left_in_block_)));
    running_.add(part);
    left_in_block_ -= std::ssize(part);
    left_in_piece_ -= std::ssize(part);
    bytes = bytes.subspan(part.size());
    if (left_in_block_ > 0) continue;
    running_.finish().copy(&header_[place_of_checksum(block_++)], checksum_digits);
  }
}

void write_index(const fs::path& folder, const SavePlan& plan, FileRecords& records) {
  if (plan.own_index_file < 0) return;
  const std::string name = index_file_name(plan.own_index_file);
  write_durably(folder / name, plan.index);
  records[name] = {std::ssize(plan.index), std::ssize(plan.index), checksum(plan.index)};
}

FileRecords gather_records(const Communicator& ranks, const FileRecords& records) {
  Encoder out;
  for (const auto& [name, file] : records) {
    out.text(name).number(file.bytes).number(file.header_bytes).text(file.header_checksum);
  }
  FileRecords all;
  for (const std::string& bytes : ranks.gather(out.bytes())) {
    for (Decoder in(bytes); in.has_more();) {
      const std::string name(in.text());
      all[name] = {in.number(), in.number(), std::string(in.text())};
    }
  }
  return all;
}

void finish_checkpoint(const fs::path& folder, const Manifest& manifest) {
  const std::vector<std::string> listed = names_in(folder);
  const std::set<std::string> present(listed.begin(), listed.end());
  for (const auto& [name, file] : manifest.files) {
    // Ask by name too, since a network file system may give an old listing.
    if (present.contains(name) || path_exists(folder / name)) continue;
    fail(Error::Kind::io,
         "'{}' was written, but rank 0 cannot see it; check that all nodes share that "
         "file system, and that nothing clears it",
         (folder / name).string());
  }
  write_checkpoint_manifest(folder, manifest);
}

}  // namespace weft::detail
