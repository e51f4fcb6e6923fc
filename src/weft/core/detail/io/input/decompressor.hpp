#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string_view>

namespace weft::detail {

/// Undoes gzip or zstd. Either is any number of members, back to back.
class Decompressor {
 public:
  /// For the file that begins with `start`; null if it is not compressed. Refuses other archives.
  static std::unique_ptr<Decompressor> for_file(const std::filesystem::path& path,
                                                std::string_view start);

  Decompressor() = default;
  Decompressor(const Decompressor&) = delete;
  Decompressor& operator=(const Decompressor&) = delete;
  virtual ~Decompressor() = default;

  /// Takes from the front of `input` and fills the front of `room`, shortening both. An empty
  /// `input` means the end of the file. Returns false when nothing more will come.
  virtual bool step(std::string_view& input, std::span<char>& room) = 0;
};

}  // namespace weft::detail
