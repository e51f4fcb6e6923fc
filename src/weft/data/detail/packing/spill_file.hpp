#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "weft/core/detail/io/file.hpp"

namespace weft::detail {

/// A rank's ids, kept in a scratch file until it is known where they go.
class SpillFile {
 public:
  void open(const std::filesystem::path& path) { file_ = File::create(path); }
  void remove() { remove_file(std::move(*file_)); }

  /// The newest ids. Append to it, and call `spill` now and then.
  [[nodiscard]] std::vector<std::int32_t>& tail() { return tail_; }
  [[nodiscard]] std::int64_t size() const { return spilt_ + std::ssize(tail_); }

  void spill() {
    if (std::ssize(tail_) < block) return;
    file_->write_at(spilt_ * 4, std::as_bytes(std::span(tail_)));
    spilt_ = size();
    tail_.clear();
  }

  void shorten_to(std::int64_t count) {
    spilt_ = std::min(spilt_, count);
    tail_.resize(static_cast<std::size_t>(count - spilt_));
  }

  /// Passes all the ids to `take`, a block at a time.
  template <class Take>
  void read(Take take) const {
    std::vector<std::int32_t> ids;
    for (std::int64_t first = 0; first < spilt_; first += block) {
      ids.resize(static_cast<std::size_t>(std::min(block, spilt_ - first)));
      file_->read_at(first * 4, std::as_writable_bytes(std::span(ids)));
      take(ids);
    }
    take(tail_);
  }

 private:
  static constexpr std::int64_t block = 1 << 16;

  std::optional<File> file_;
  std::int64_t spilt_ = 0;
  std::vector<std::int32_t> tail_;
};

}  // namespace weft::detail
