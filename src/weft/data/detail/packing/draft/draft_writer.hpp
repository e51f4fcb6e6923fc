#pragma once

#include <fmt/core.h>

#include <memory>
#include <random>

#include "weft/core/detail/io/file.hpp"
#include "weft/core/detail/io/output/process.hpp"
#include "weft/core/element_type.hpp"
#include "weft/data/detail/text/growing_list.hpp"

namespace weft::detail {

/// Writes one rank's draft file. Local.
class DraftWriter {
 public:
  /// Makes a file with a new name. The type is `u16` or `i32`.
  void open(const std::filesystem::path& folder, ElementType type) {
    file_ = std::make_unique<File>(File::create(
        folder / fmt::format("draft-{}-{:08x}", own_process_id(), std::random_device()())));
    type_ = type;
  }

  [[nodiscard]] std::string name() const { return file_->path().filename(); }

  /// The newest ids. Append to it, and call `spill` now and then.
  [[nodiscard]] IdList& tail() { return tail_; }
  [[nodiscard]] std::int64_t size() const { return written_ + std::ssize(tail_); }

  void spill() {
    if (tail_.size() >= 1 << 16) write();
  }

  void shorten_to(std::int64_t count) {
    written_ = std::min(written_, count);
    tail_.shorten_to(static_cast<std::size_t>(count - written_));
  }

  /// Returns once all ids are on the disk, where other nodes see them too.
  void sync() {
    write();
    file_->sync();
  }

  /// Before its folder is removed, or NFS would leave a stand-in there.
  void close() { file_.reset(); }

 private:
  void write() {
    std::span<const std::byte> bytes = std::as_bytes(tail_.all());
    if (type_ == ElementType::u16) {
      narrowed_.clear();
      narrowed_.append(tail_.all());
      bytes = std::as_bytes(narrowed_.all());
    }
    file_->write_at(written_ * size_of(type_), bytes);
    written_ = size();
    tail_.clear();
  }

  std::unique_ptr<File> file_;
  ElementType type_ = ElementType::i32;
  std::int64_t written_ = 0;
  IdList tail_;
  GrowingList<std::uint16_t> narrowed_;
};

}  // namespace weft::detail
