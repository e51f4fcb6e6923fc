#include "weft/checkpoint/detail/formats/safetensors.hpp"

#include <fmt/core.h>

#include <cstring>
#include <nlohmann/json.hpp>

#include "weft/core/detail/arithmetic.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/text/join.hpp"

namespace weft::detail {
namespace {

constexpr std::string_view header_start = R"({"__metadata__":{"weft_checksums":")";
static_assert(sizeof(std::uint64_t) + header_start.size() == first_checksum_byte);

std::string quoted(const std::string& text) {
  return nlohmann::json(text).dump();
}

std::vector<std::int64_t> listed(const Extents& extents, bool has_pairs, std::int64_t last) {
  std::vector<std::int64_t> numbers(extents.begin(), extents.end());
  if (has_pairs) numbers.push_back(last);
  return numbers;
}

}  // namespace

std::string entry_name(std::string_view key, const TensorFacts& facts, const Region& box) {
  if (!facts.is_object) return std::string(key);
  return fmt::format("{}/shard_{}_{}", key, join_text(box.offset, "."),
                     join_text(facts.shape, "."));
}

void SafetensorsHeader::add(const std::string& name, const TensorFacts& facts, Region box,
                            std::int64_t bytes) {
  if (facts.is_object) box = whole_of(Extents(1, bytes));
  const bool has_pairs = facts.type == ElementType::c128;  // which safetensors lacks
  const std::string key = quoted(name);
  entries_ += fmt::format(R"(,{}:{{"dtype":"{}","shape":[{}],"data_offsets":[{},{}]}})", key,
                          name_of(has_pairs ? ElementType::f64 : facts.type),
                          join_text(listed(box.shape, has_pairs, 2), ","), end_, end_ + bytes);
  offsets_ += fmt::format(R"({}{}:{{"saved_offsets":[{}]}})", offsets_.empty() ? "" : ",", key,
                          join_text(listed(box.offset, has_pairs, 0), ","));
  end_ += bytes;
}

std::string SafetensorsHeader::finish(std::int64_t blocks) const {
  const std::string rest = fmt::format(R"(","format":"pt","DCP_SHARDING_INFO":{}}}{}}})",
                                       quoted('{' + offsets_ + '}'), entries_);
  const std::size_t rest_start =
      first_checksum_byte + static_cast<std::size_t>(blocks) * checksum_digits;
  // The format allows trailing spaces. With them the data starts on a page.
  constexpr std::int64_t page = 4096;
  const std::int64_t bytes =
      divide_up(static_cast<std::int64_t>(rest_start + rest.size()), page) * page;
  if (bytes > max_safetensors_header) {
    bad_input(
        "a rank's {} bytes of data need a file header of {} bytes, over the limit of {}; use more "
        "ranks, or fewer tensors",
        end_, bytes, max_safetensors_header);
  }
  std::string header(static_cast<std::size_t>(bytes), ' ');
  const std::uint64_t json_bytes = header.size() - sizeof json_bytes;
  std::memcpy(header.data(), &json_bytes, sizeof json_bytes);
  header_start.copy(&header[sizeof json_bytes], header_start.size());
  rest.copy(&header[rest_start], rest.size());
  return header;
}

}  // namespace weft::detail
