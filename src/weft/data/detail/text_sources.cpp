#include "weft/data/detail/text_sources.hpp"

#include <utility>

#include "weft/core/detail/checksum.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/text_reader.hpp"

namespace weft::detail {

TextSources::TextSources(std::vector<std::filesystem::path> paths, const std::string& task,
                         std::function<void()> heartbeat)
    : paths_(std::move(paths)), heartbeat_(std::move(heartbeat)) {
  if (paths_.empty()) bad_input("there is nothing to pack; name at least one text file");
  std::int64_t total_bytes = 0;
  for (const std::filesystem::path& path : paths_) {
    if (!path_exists(path)) bad_input("'{}' does not exist; check the path", path.string());
    std::error_code not_a_file;
    const auto bytes = std::filesystem::file_size(path, not_a_file);
    all_are_files_ = all_are_files_ && !not_a_file;
    if (!not_a_file) total_bytes += static_cast<std::int64_t>(bytes);
  }
  if (!task.empty()) progress_.emplace(task, all_are_files_ ? total_bytes : 0);
}

std::string TextSources::describe() const {
  const std::string first = fmt::format("'{}'", paths_.front().string());
  return size() == 1 ? first : fmt::format("{} and {} more", first, size() - 1);
}

std::string TextSources::read(std::size_t index,
                              const std::function<void(std::string_view)>& take) {
  constexpr std::int64_t pieces_per_heartbeat = 16;
  TextReader reader(paths_[index]);
  RunningChecksum sum;
  for (auto piece = reader.next(); !piece.empty(); piece = reader.next()) {
    sum.add(std::as_bytes(std::span(piece)));
    take(piece);
    if (pieces_done_++ % pieces_per_heartbeat == 0) heartbeat_();
    if (progress_ && progress_->due()) {
      const std::int64_t done = bytes_done_ + reader.bytes_read();
      progress_->show(done, fmt::format("{} MB", done / 1'000'000));
    }
  }
  bytes_done_ += reader.bytes_read();
  return sum.finish();
}

}  // namespace weft::detail
