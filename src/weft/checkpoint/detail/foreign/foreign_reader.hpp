#pragma once

#include "weft/checkpoint/detail/foreign/crc_audit.hpp"
#include "weft/checkpoint/detail/foreign/listing.hpp"
#include "weft/checkpoint/detail/reading/block_reader.hpp"
#include "weft/core/detail/io/mapping.hpp"

namespace weft::detail {

/// Gives the pieces of another program's checkpoint as row-major blocks, however they are stored.
class ForeignReader final : public BlockReader {
 public:
  /// It uses only the listing's files. `sound` has the storages that passed earlier audits.
  ForeignReader(const Listing& listing, std::set<CrcAudit::Id>& sound, std::int64_t block_bytes,
                std::size_t most_open)
      : BlockReader(block_bytes), listing_(listing), sound_(sound), most_open_(most_open) {}

  void open_for(const ReadTask& task) override;
  void read(const ReadTask& task, std::int64_t block, std::byte* target) override;
  std::map<FileId, std::string> audit(Heartbeat& heartbeat) override;
  std::string take_audit_notes() override { return audit_.take_notes(); }
  void add_audit_notes(std::string_view notes) override { audit_.add_notes(notes); }

 private:
  struct OpenPiece {
    std::shared_ptr<File> file;
    StoredView view;
    std::unique_ptr<Mapping> mapping = nullptr;  // once a block has had gaps
  };

  OpenPiece& open(const ReadTask& task, const Address& address);
  std::shared_ptr<File> open_file(int number);
  static void open_item(const ReadTask& task, const Address& address, OpenPiece& piece);

  const Listing& listing_;
  std::set<CrcAudit::Id>& sound_;
  std::size_t most_open_;
  std::map<int, std::shared_ptr<File>> files_;
  std::map<std::pair<int, std::string>, OpenPiece> pieces_;
  CrcAudit audit_;
};

}  // namespace weft::detail
