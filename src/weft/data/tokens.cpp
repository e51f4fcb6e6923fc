#include "weft/data/tokens.hpp"

#include <algorithm>
#include <array>
#include <optional>

#include "weft/core/detail/fail.hpp"
#include "weft/data/detail/formats/litpkds.hpp"
#include "weft/data/detail/formats/pack_manifest.hpp"
#include "weft/data/detail/formats/vocabulary_file.hpp"

namespace weft {

struct Tokens::Impl {
  struct OpenChunk {
    std::int64_t number;
    detail::ChunkReader reader;
  };

  std::filesystem::path folder;
  std::shared_ptr<const detail::PackManifest> manifest;

  // Chunk n stays open in slot n % 64, so that any number of files fits a limit on descriptors.
  std::array<std::optional<OpenChunk>, 64> slots = {};

  [[nodiscard]] detail::ChunkReader open(std::int64_t number) const {
    return {folder / manifest->chunks[static_cast<std::size_t>(number)].file, manifest->layout};
  }

  detail::ChunkReader& chunk(std::int64_t number) {
    std::optional<OpenChunk>& slot = slots[static_cast<std::size_t>(number) % slots.size()];
    if (!slot || slot->number != number) slot = OpenChunk{number, open(number)};
    return slot->reader;
  }
};

Tokens::Tokens(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Tokens::Tokens(const Tokens& other)
    : impl_(std::make_unique<Impl>(Impl{other.impl_->folder, other.impl_->manifest})) {}
Tokens::Tokens(Tokens&&) noexcept = default;
Tokens::~Tokens() = default;

Tokens& Tokens::operator=(Tokens other) noexcept {
  impl_.swap(other.impl_);
  return *this;
}

std::int64_t Tokens::size() const {
  return impl_->manifest->tokens;
}

std::int64_t Tokens::separator() const {
  return impl_->manifest->layout.separator;
}

std::string Tokens::fingerprint() const {
  return impl_->manifest->fingerprint;
}

std::vector<Word> Tokens::read_vocabulary() const {
  return detail::read_vocabulary(impl_->folder, separator(), impl_->manifest->vocabulary_checksum);
}

void Tokens::read(std::int64_t first, std::span<std::int64_t> ids) {
  if (first < 0 || std::ssize(ids) > size() - first) {
    detail::bad_input("cannot read {} tokens from position {} of '{}', which has {}", ids.size(),
                      first, impl_->folder.string(), size());
  }
  const std::int64_t chunk_size = impl_->manifest->layout.chunk_size;
  while (!ids.empty()) {
    const std::int64_t offset = first % chunk_size;
    const auto part =
        ids.first(std::min(ids.size(), static_cast<std::size_t>(chunk_size - offset)));
    impl_->chunk(first / chunk_size).read(offset, part);
    first += std::ssize(part);
    ids = ids.subspan(part.size());
  }
}

// A file each at a time, so that no rank waits long in one collective.
void Tokens::verify(const Communicator& ranks) const {
  const auto& chunks = impl_->manifest->chunks;
  for (std::int64_t first = 0; first < std::ssize(chunks); first += ranks.size()) {
    ranks.together([&] {
      const std::int64_t number = first + ranks.rank();
      if (number >= std::ssize(chunks)) return;
      impl_->open(number).verify(chunks[static_cast<std::size_t>(number)].checksum);
    });
  }
}

Tokens open_tokens(const std::filesystem::path& folder) {
  auto manifest = std::make_shared<const detail::PackManifest>(detail::read_pack_manifest(folder));
  return Tokens(std::make_unique<Tokens::Impl>(Tokens::Impl{folder, std::move(manifest)}));
}

}  // namespace weft
