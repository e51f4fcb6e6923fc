#include "weft/core/detail/io/input/decompressor.hpp"

#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <new>
#include <utility>

#include "weft/core/detail/fail.hpp"

namespace weft::detail {
namespace {

namespace fs = std::filesystem;
using namespace std::string_view_literals;

[[noreturn]] void refuse_broken(const fs::path& path, const char* format, const char* reason) {
  bad_input("'{}' is not a whole {} file ({}); copy or download it again", path.string(), format,
            reason != nullptr ? reason : "it ends too soon");
}

class Gzip final : public Decompressor {
 public:
  explicit Gzip(fs::path path) : path_(std::move(path)) {
    constexpr int gzip_framing = 16;
    if (inflateInit2(&stream_, MAX_WBITS + gzip_framing) != Z_OK) throw std::bad_alloc();
  }
  ~Gzip() override { inflateEnd(&stream_); }

  bool step(std::string_view& input, std::span<char>& room) override {
    if (!inside_member_) {
      if (input.empty()) return false;
      // Some tools pad the file with zeros.
      input.remove_prefix(std::min(input.find_first_not_of('\0'), input.size()));
      if (input.empty()) return true;
      inflateReset(&stream_);
    }
    stream_.next_in = reinterpret_cast<const Bytef*>(input.data());
    stream_.avail_in = static_cast<uInt>(input.size());
    stream_.next_out = reinterpret_cast<Bytef*>(room.data());
    stream_.avail_out = static_cast<uInt>(room.size());
    const int status = inflate(&stream_, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END) refuse_broken(path_, "gzip", stream_.msg);
    input.remove_prefix(input.size() - stream_.avail_in);
    room = room.last(stream_.avail_out);
    inside_member_ = status != Z_STREAM_END;
    return true;
  }

 private:
  fs::path path_;
  z_stream stream_{};
  bool inside_member_ = false;
};

class Zstd final : public Decompressor {
 public:
  explicit Zstd(fs::path path) : path_(std::move(path)), context_(ZSTD_createDCtx()) {
    if (context_ == nullptr) throw std::bad_alloc();
    // Public corpora are often made with --long=31.
    ZSTD_DCtx_setParameter(context_, ZSTD_d_windowLogMax, 31);
  }
  ~Zstd() override { ZSTD_freeDCtx(context_); }

  bool step(std::string_view& input, std::span<char>& room) override {
    if (input.empty() && !inside_member_) return false;
    ZSTD_inBuffer from{input.data(), input.size(), 0};
    ZSTD_outBuffer into{room.data(), room.size(), 0};
    const std::size_t status = ZSTD_decompressStream(context_, &into, &from);
    if (ZSTD_isError(status) != 0) refuse_broken(path_, "zstd", ZSTD_getErrorName(status));
    inside_member_ = status != 0;
    if (inside_member_ && input.empty() && into.pos == 0) refuse_broken(path_, "zstd", nullptr);
    input.remove_prefix(from.pos);
    room = room.subspan(into.pos);
    return true;
  }

 private:
  fs::path path_;
  ZSTD_DCtx* context_;
  bool inside_member_ = false;
};

}  // namespace

std::unique_ptr<Decompressor> Decompressor::for_file(const fs::path& path, std::string_view start) {
  if (start.starts_with("\x1f\x8b"sv)) return std::make_unique<Gzip>(path);
  // A skippable frame, as pzstd begins with, has one of 16 numbers.
  const bool is_skippable = start.size() >= 4 && start[0] >= 0x50 && start[0] <= 0x5f &&
                            start.substr(1, 3) == "\x2a\x4d\x18";
  if (start.starts_with("\x28\xb5\x2f\xfd"sv) || is_skippable) return std::make_unique<Zstd>(path);

  // No text starts as these do. bzip2's start is all letters, so its name must say so too.
  const auto refuse_if = [&](bool matches, std::string_view format) {
    if (matches) {
      bad_input("'{}' is a {} file; unpack it first (plain text, gzip and zstd are read directly)",
                path.string(), format);
    }
  };
  refuse_if(start.starts_with("\xfd\x37\x7a\x58\x5a"sv), "xz");
  refuse_if(start.starts_with("PK\x03\x04"sv), "zip");
  if (start.starts_with("PAR1\x15"sv))
    bad_input("'{}' is Parquet; to pack it, give it a name that ends in .parquet", path.string());
  refuse_if(path.extension() == ".bz2" && start.starts_with("BZh"), "bzip2");
  return nullptr;
}

}  // namespace weft::detail
