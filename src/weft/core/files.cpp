#include "weft/core/files.hpp"

#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/staging.hpp"
#include "weft/core/detail/text_reader.hpp"

namespace weft {

std::string read_text(const std::filesystem::path& path, std::int64_t max_bytes) {
  detail::TextReader reader(path);
  std::string text;
  for (auto piece = reader.next(); !piece.empty(); piece = reader.next()) {
    text += piece;
    if (std::ssize(text) > max_bytes) {
      detail::bad_input(
          "'{}' is longer than the limit of {} bytes; check that it is the right file",
          path.string(), max_bytes);
    }
  }
  return text;
}

struct AtomicFile::Impl {
  std::filesystem::path target;
  detail::File partial;
};

AtomicFile::AtomicFile(const std::filesystem::path& path) {
  detail::recover(path);
  impl_ = std::make_unique<Impl>(Impl{path, detail::File::create(detail::partial_path(path))});
  static_cast<void>(impl_->partial.try_lock());  // the name is new, so nobody holds it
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
