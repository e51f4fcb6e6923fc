#include "weft/dense/detail/arguments.hpp"

#include "weft/core/detail/encoding/checksum.hpp"
#include "weft/core/detail/encoding/codec.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/core/views.hpp"
#include "weft/state/detail/strided.hpp"

namespace weft::detail {

std::optional<std::string> fault_in_floats(const TensorData& data) {
  if (data.type != ElementType::f32 && data.type != ElementType::bf16 &&
      data.type != ElementType::f16)
    return fmt::format("is {}; give F32, BF16 or F16", name_of(data.type));
  if (const auto fault = fault_in_shape(data.shape))
    return fmt::format("is too large: {}; split it", *fault);
  const std::int64_t elements = volume(data.shape);
  if (elements == 0) return std::nullopt;
  if (data.pointer == nullptr) return "has no data; point it at its values";
  if (data.is_on_device == space_is_host)
    return "is not in the memory of weft::Space; copy it there";
  if (!strided_of(data).dense_offset_of({0, elements})) {
    return fmt::format("has the shape {} and the strides {}; make it row-major, without gaps",
                       to_string(data.shape), to_string(data.strides));
  }
  return std::nullopt;
}

void require_same_list(const Communicator& ranks, const std::string& what,
                       const std::vector<std::string>& list) {
  ranks.require_same("the number of " + what, std::to_string(list.size()));
  Encoder joined;
  for (const std::string& entry : list) joined.text(entry);
  const std::string digest = checksum(joined.bytes());
  if (!ranks.any(ranks.broadcast(digest) != digest)) return;
  for (const std::string& entry : list) ranks.require_same(what, entry);
}

}  // namespace weft::detail
