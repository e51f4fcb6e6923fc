#include "weft/core/detail/io/output/journal.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <random>

#include "weft/core/detail/encoding/checksum.hpp"
#include "weft/core/detail/encoding/codec.hpp"
#include "weft/core/detail/io/output/process.hpp"
#include "weft/core/detail/launch_progress.hpp"

namespace weft::detail {
namespace {

constexpr std::string_view journal_extension = ".journal";

void read_records(const std::string& bytes, std::vector<std::string>& records) {
  try {
    for (Decoder in(bytes); in.has_more();) {
      const std::string_view record = in.text();
      if (in.text() != checksum(record)) return;
      records.emplace_back(record);
    }
  } catch (const Error&) {
    return;  // that work is done again
  }
}

}  // namespace

std::chrono::milliseconds& Journal::least_interval() {
  static std::chrono::milliseconds time(500);
  return time;
}

Journal::Journal(const std::filesystem::path& folder, std::string_view kind)
    : path_(folder / fmt::format("{}-{}-{:08x}{}", kind, own_process_id(), std::random_device()(),
                                 journal_extension)) {}

std::vector<std::string> Journal::read_all(const std::filesystem::path& folder,
                                           std::string_view kind) {
  std::vector<std::string> records;
  for (const std::string& name : visible_names_in(folder)) {
    if (name.starts_with(fmt::format("{}-", kind)) && name.ends_with(journal_extension))
      read_records(read_bytes(folder / name), records);
  }
  return records;
}

bool Journal::any_in(const std::filesystem::path& folder) {
  return is_folder(folder) && std::ranges::any_of(names_in(folder), [](const std::string& name) {
           return name.ends_with(journal_extension);
         });
}

void Journal::add(std::string_view record) {
  pending_ += Encoder().text(record).text(checksum(record)).bytes();
}

bool Journal::is_due() const {
  const Clock::duration interval = std::clamp<Clock::duration>(
      (last_flush_ - start_) / 16, least_interval(), 120 * least_interval());
  return Clock::now() - last_flush_ >= interval;
}

void Journal::flush() {
  if (!pending_.empty()) {
    const bool is_first = !file_;
    if (is_first) file_ = File::create(path_);
    file_->append(pending_);
    pending_.clear();
    file_->sync();
    if (is_first) {
      sync_directory(folder_of(path_));
      note_work_kept();
    }
  }
  last_flush_ = Clock::now();
}

}  // namespace weft::detail
