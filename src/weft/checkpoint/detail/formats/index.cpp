#include "weft/checkpoint/detail/formats/index.hpp"

#include <optional>

#include "weft/core/detail/fail.hpp"

namespace weft::detail {
namespace {

constexpr std::string_view index_magic = "WEFTIDX1";

}  // namespace

std::optional<std::string> fault_in(const StoredTensor& tensor) {
  const TensorFacts& facts = tensor.facts;
  if (auto fault = fault_in_shape(facts.shape)) return fault;
  for (std::size_t piece = 0; piece < tensor.boxes.size(); ++piece) {
    const Region& box = tensor.boxes[piece];
    if (auto fault = fault_in_box(box.offset, box.shape, facts.shape)) return fault;
    const std::int64_t elements = volume(box.shape);
    if (facts.is_object ? elements != 1
                        : tensor.locations[piece].bytes != elements * size_of(facts.type)) {
      return fmt::format("the piece at {} has the wrong size", to_string(box.offset));
    }
  }
  return fault_in_cover(tensor.boxes, facts.shape);
}

std::string FileId::name() const {
  return fmt::format("rank-{:05}-{}.safetensors", rank, part);
}

void put_location(Encoder& out, const Location& location) {
  out.number(location.file.rank).number(location.file.part);
  out.number(location.position).number(location.bytes).number(location.first_block);
}

Location take_location(Decoder& in) {
  return {{in.small_number(), in.small_number()}, in.number(), in.number(), in.number()};
}

std::string index_file_name(int number) {
  return fmt::format("index-{}.bin", number);
}

std::string encode_index(const Index& index) {
  Encoder out;
  out.bytes() = index_magic;
  for (const auto& [key, tensor] : index) {
    put_facts(out.text(key), tensor.facts);
    out.number(std::ssize(tensor.boxes));
    for (std::size_t piece = 0; piece < tensor.boxes.size(); ++piece) {
      put_region(out, tensor.boxes[piece]);
      put_location(out, tensor.locations[piece]);
    }
  }
  return std::move(out.bytes());
}

Index decode_index(std::string_view bytes) {
  if (!bytes.starts_with(index_magic)) damaged("it does not start with {}", index_magic);
  Index index;
  for (Decoder in(bytes.substr(index_magic.size())); in.has_more();) {
    const std::string_view key = in.text();
    if (!index.empty() && key <= index.rbegin()->first) damaged("'{:.200}' is out of order", key);
    StoredTensor tensor{take_facts(in)};
    for (std::size_t left = in.count(); left > 0; --left) {
      tensor.boxes.push_back(take_region(in));
      tensor.locations.push_back(take_location(in));
    }
    if (const auto fault = fault_in(tensor)) damaged("in tensor '{:.200}', {}", key, *fault);
    index.emplace_hint(index.end(), key, std::move(tensor));
  }
  return index;
}

}  // namespace weft::detail
