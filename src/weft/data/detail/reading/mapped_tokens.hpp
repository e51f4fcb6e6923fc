#pragma once

#include <list>
#include <memory>
#include <unordered_map>

#include "weft/core/detail/mapping.hpp"
#include "weft/data/detail/reading/catalogue.hpp"

namespace weft::detail {

/// Reads a dataset at random, with no system call for most reads. Files are mapped in *segments*,
/// of which a bounded number stay, so neither descriptors nor page tables grow with the data.
/// For one thread at a time.
class MappedTokens {
 public:
  explicit MappedTokens(std::shared_ptr<const Catalogue> catalogue)
      : catalogue_(std::move(catalogue)) {}
  MappedTokens(MappedTokens&&) = default;

  /// `upcoming` is what `address_hint` gave for the next read.
  void read(std::int64_t position, std::span<std::int64_t> ids, const std::byte* upcoming);

  /// `first` counts from the start of the file, and the padding can be read too.
  void read_stored(std::size_t file, std::int64_t first, std::span<std::int64_t> ids,
                   const std::byte* upcoming = nullptr);

  /// Where a token lies, if it is mapped just now.
  [[nodiscard]] const std::byte* address_hint(std::int64_t position) const;

 private:
  using Key = std::pair<std::size_t, std::int64_t>;  // a file, and a segment of it

  struct KeyHash {
    std::size_t operator()(const Key& key) const noexcept {
      return key.first + static_cast<std::size_t>(key.second) * 1'000'003;
    }
  };

  const Mapping& segment(const Key& key);

  std::shared_ptr<const Catalogue> catalogue_;
  std::unordered_map<Key, Mapping, KeyHash> segments_;
  std::list<Key> by_age_;
};

}  // namespace weft::detail
