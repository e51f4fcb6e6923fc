#include <algorithm>
#include <exception>

#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/io/output/staging.hpp"
#include "weft/core/detail/log.hpp"
#include "weft/data/detail/formats/litpkds.hpp"
#include "weft/data/litgpt.hpp"

namespace weft {

namespace fs = std::filesystem;

struct PackedDatasetBuilder::Impl {
  fs::path folder;
  std::string prefix;
  PackedDatasetBuilderOptions options;
  ElementType type = ElementType::u16;
  std::int64_t largest_id = 0;
  std::string pending = {};
  std::int64_t size = 0;
  std::vector<fs::path> files = {};
  int exceptions_at_start = std::uncaught_exceptions();

  [[nodiscard]] std::int64_t room() const {
    return options.chunk_size - std::ssize(pending) / size_of(type);
  }

  [[nodiscard]] fs::path next_path() const {
    fs::path path = folder / detail::chunk_name(prefix, std::ssize(files));
    if (detail::path_exists(path)) {
      detail::bad_input("'{}' exists; choose another folder or prefix, or move it away",
                        path.string());
    }
    return path;
  }

  void check(std::int64_t id) const {
    if (id >= 0 && id <= largest_id) return;
    detail::bad_input(
        "the id {} does not fit the files '{}', whose ids are 0 to {}; raise vocab_size (counting "
        "added tokens), or choose a wider type",
        id, (folder / prefix).string(), largest_id);
  }

  // As in lit-gpt, a full chunk is written only when a token beyond it arrives.
  void append(std::span<const std::int64_t> ids) {
    while (!ids.empty()) {
      if (room() == 0) write();
      const auto part = ids.first(std::min(ids.size(), static_cast<std::size_t>(room())));
      detail::append_narrowed(pending, type, part);
      size += std::ssize(part);
      ids = ids.subspan(part.size());
    }
  }

  // Not an AtomicFile, which would list the folder for each of what may be 100,000 files.
  void write() {
    std::string padding;
    for (std::int64_t left = room(); left > 0; --left) {
      detail::append_narrowed(padding, type, {&options.sep_token, 1});
    }
    const fs::path path = next_path();
    const fs::path partial = detail::partial_path(folder / prefix);
    try {
      detail::File file = detail::File::create(partial);
      file.append(detail::litpkds_header(type, options.chunk_size));
      file.append(pending);
      file.append(padding);
      file.sync();
      detail::rename_durably(partial, next_path());  // checked again, for another writer
    } catch (const Error&) {
      std::error_code ignored;
      fs::remove(partial, ignored);
      throw;
    }
    files.push_back(path);
    pending.clear();
  }
};

PackedDatasetBuilder::PackedDatasetBuilder(const fs::path& folder, std::string prefix,
                                           const PackedDatasetBuilderOptions& options)
    : impl_(std::make_unique<Impl>(Impl{folder, std::move(prefix), options})) {
  Impl& self = *impl_;
  if (options.chunk_size < 1 || options.chunk_size > detail::max_chunk_size) {
    detail::bad_input("chunk_size is {}; use 1 to 2^32", options.chunk_size);
  }
  if (self.prefix.empty() || self.prefix.starts_with('.') ||
      self.prefix.find('/') != std::string::npos) {
    detail::bad_input("the prefix is '{}'; use a plain name, without a folder", self.prefix);
  }
  if ((!options.type && !options.vocab_size) || options.vocab_size.value_or(1) < 1) {
    detail::bad_input("the files '{}' need a type, or a vocab_size of 1 or more", self.prefix);
  }
  self.type = options.type ? *options.type : detail::chunk_type_for(*options.vocab_size);
  self.largest_id = detail::largest_chunk_id(self.type);
  self.check(options.sep_token);
  if (options.vocab_size) self.largest_id = std::min(self.largest_id, *options.vocab_size - 1);
  detail::make_directories(folder);
  static_cast<void>(self.next_path());
  detail::recover(folder / self.prefix);
}

PackedDatasetBuilder::~PackedDatasetBuilder() {
  if (impl_->pending.empty() || std::uncaught_exceptions() > impl_->exceptions_at_start) return;
  try {
    flush();
  } catch (const std::exception& error) {
    detail::log_message(Message::Kind::error,
                        fmt::format("the last tokens are lost: {}", error.what()));
  }
}

void PackedDatasetBuilder::add(std::span<const std::int64_t> ids) {
  for (const std::int64_t id : ids) impl_->check(id);
  impl_->append(ids);
  if (impl_->options.separate_arrays) impl_->append({&impl_->options.sep_token, 1});
}

void PackedDatasetBuilder::flush() {
  if (!impl_->pending.empty() || impl_->options.pad_empty_flush) impl_->write();
}

std::int64_t PackedDatasetBuilder::size() const {
  return impl_->size;
}

const std::vector<fs::path>& PackedDatasetBuilder::files() const {
  return impl_->files;
}

}  // namespace weft
