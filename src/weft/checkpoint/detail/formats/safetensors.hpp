#pragma once

#include <string>
#include <string_view>

#include "weft/checkpoint/detail/formats/index.hpp"

namespace weft::detail {

/// The header of each file has the checksums of its blocks, in hexadecimal, from this byte on.
inline constexpr std::size_t first_checksum_byte = 43;
inline constexpr std::size_t checksum_digits = 16;

/// That the safetensors library reads.
inline constexpr std::int64_t max_safetensors_header = 100'000'000;

/// Whether a member of `__metadata__` describes the file, and so is no setting.
inline bool is_reserved_metadata(std::string_view name) {
  return name == "format" || name.starts_with("DCP_") || name.starts_with("weft_");
}

/// The setting that keeps the member "format", if that is not PyTorch's.
inline constexpr const char* framework_setting = "safetensors_format";

/// The name of a piece in its file. For an object it is Megatron's, such as "rng/shard_1.0_2.2".
std::string entry_name(std::string_view key, const TensorFacts& facts, const Region& box);

/// Makes all of a safetensors file that comes before the data. It gives the pieces' offsets as
/// PyTorch's HuggingFaceStorageReader wants them.
class SafetensorsHeader {
 public:
  /// In the order of the data. Names are distinct.
  void add(const std::string& name, const TensorFacts& facts, Region box, std::int64_t bytes);

  /// With blanks for the checksums.
  [[nodiscard]] std::string finish(std::int64_t blocks) const;

 private:
  std::string entries_;
  std::string offsets_;
  std::int64_t end_ = 0;
};

}  // namespace weft::detail
