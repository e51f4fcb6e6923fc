#pragma once

#include <list>
#include <memory>
#include <vector>

#include "weft/core/detail/io/mapping.hpp"
#include "weft/data/detail/reading/catalogue.hpp"

namespace weft::detail {

/// Reads a dataset at random, with no system call for most reads. Files are mapped in *segments*,
/// of which a bounded number stay, so neither descriptors nor page tables grow with the data.
/// For one thread at a time.
class MappedTokens {
 public:
  explicit MappedTokens(std::shared_ptr<const Catalogue> catalogue);
  MappedTokens(MappedTokens&&) = default;

  /// `upcoming` is what `address_hint` gave for the next read.
  void read(std::int64_t position, std::span<std::int64_t> ids, const std::byte* upcoming);

  /// `first` counts from the start of the file, and the padding can be read too.
  void read_stored(std::size_t file, std::int64_t first, std::span<std::int64_t> ids,
                   const std::byte* upcoming = nullptr);

  /// Where a token lies, if it is mapped just now.
  [[nodiscard]] const std::byte* address_hint(std::int64_t position) const;

 private:
  [[nodiscard]] std::size_t segment_of(std::size_t file, std::int64_t token) const;
  const Mapping& mapping_at(std::size_t file, std::int64_t token);

  std::shared_ptr<const Catalogue> catalogue_;
  std::vector<std::size_t> first_segments_;         // of each file
  std::vector<std::unique_ptr<Mapping>> segments_;  // null unless mapped
  std::list<std::size_t> by_age_;
};

}  // namespace weft::detail
