#include "weft/core/files.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/io/input/text_reader.hpp"
#include "weft/core/detail/io/output/staging.hpp"

namespace weft {

std::string read_text(const std::filesystem::path& path, std::int64_t max_bytes) {
  const auto require_within_limit = [&](std::uintmax_t bytes) {
    if (std::cmp_less_equal(bytes, max_bytes)) return;
    detail::bad_input("'{}' is longer than the limit of {} bytes; check that it is the right file",
                      path.string(), max_bytes);
  };
  detail::TextReader reader(path);
  std::error_code is_a_pipe;
  const std::uintmax_t stored_bytes = std::filesystem::file_size(path, is_a_pipe);
  // Before any is read, for a large limit. A small one is for the text, which may be shorter.
  if (!is_a_pipe && stored_bytes > (1U << 26U)) require_within_limit(stored_bytes);
  std::string text;
  for (auto piece = reader.next(); !piece.empty(); piece = reader.next()) {
    require_within_limit(text.size() + piece.size());
    text += piece;
  }
  // NULs further on are the caller's to judge: a crash leaves some in a log.
  if (text.find('\0') < 4)
    detail::require_text(path, std::ssize(text), std::ranges::count(text, '\0'), 0);
  return text;
}

struct FileReader::Impl {
  std::optional<detail::ByteReader> bytes;
  std::optional<detail::TextReader> text;
};

FileReader::FileReader(const std::filesystem::path& path, Mode mode)
    : impl_(std::make_unique<Impl>()) {
  if (mode == Mode::text) {
    impl_->text.emplace(path);
  } else {
    impl_->bytes.emplace(path);
  }
}

FileReader::~FileReader() = default;

std::string_view FileReader::next() {
  return impl_->text ? impl_->text->next() : impl_->bytes->next();
}

struct AtomicFile::Impl {
  std::filesystem::path target;
  detail::File partial;
};

AtomicFile::AtomicFile(const std::filesystem::path& path) {
  detail::recover(path);
  impl_ = std::make_unique<Impl>(Impl{path, detail::File::create(detail::partial_path(path))});
}

AtomicFile::~AtomicFile() {
  std::error_code ignored;
  std::filesystem::remove(impl_->partial.path(), ignored);
}

void AtomicFile::append(std::string_view bytes) {
  impl_->partial.append(bytes);
}

void AtomicFile::commit() {
  impl_->partial.sync();
  detail::rename_durably(impl_->partial.path(), impl_->target);
}

}  // namespace weft
