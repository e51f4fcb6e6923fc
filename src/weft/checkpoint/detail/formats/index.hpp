#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "weft/reshard/detail/tensor_facts.hpp"

// Where the pieces of tensors are stored. docs/formats.md specifies the index files.
namespace weft::detail {

struct FileId {
  int rank = 0;
  int part = 0;

  auto operator<=>(const FileId&) const = default;

  [[nodiscard]] std::string name() const;
};

struct Location {
  FileId file;
  std::int64_t position = 0;  ///< Of the first byte, from the start of the file.
  std::int64_t bytes = 0;
  std::int64_t first_block = 0;  ///< The place of its first checksum among the file's.
};

struct StoredTensor {
  TensorFacts facts;
  std::vector<Region> boxes = {};
  std::vector<Location> locations = {};  ///< One for each box.
  std::vector<std::string> addresses =
      {};  ///< Likewise, if another program wrote it, or it is of a chain.
};

using Index = std::map<std::string, StoredTensor, std::less<>>;

void put_location(Encoder& out, const Location& location);
Location take_location(Decoder& in);

/// Why the pieces do not cover the tensor, or lack the sizes of their boxes, if so.
std::optional<std::string> fault_in(const StoredTensor& tensor);

std::string index_file_name(int number);
std::string encode_index(const Index& index);

/// Throws a `damaged` Error unless each tensor's pieces cover it, and have the sizes of their
/// boxes.
Index decode_index(std::string_view bytes);

}  // namespace weft::detail
