#include "weft/checkpoint/detail/foreign/address.hpp"

#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/io/input/decompressor.hpp"
#include "weft/core/detail/io/output/staging.hpp"
#include "weft/reshard/detail/tensor_facts.hpp"

namespace weft::detail {

std::string Address::encoded() const {
  Encoder out;
  out.number(static_cast<int>(kind)).number(static_cast<int>(view.type));
  out.number(view.storage.position).number(view.storage.bytes);
  out.number(view.storage.crc ? std::int64_t{*view.storage.crc} + 1 : 0).number(view.origin);
  put_extents(out, view.shape);
  put_extents(out, view.strides);
  return std::move(out.flag(is_compressed).number(skipped).text(held).bytes());
}

Address Address::decode(std::string_view bytes) {
  Decoder in(bytes);
  const auto take_crc = [&] {
    const std::int64_t number = in.number();
    return number > 0 ? std::optional(static_cast<std::uint32_t>(number - 1)) : std::nullopt;
  };
  return {static_cast<Kind>(in.number()),
          {static_cast<ElementType>(in.number()),
           {in.number(), in.number(), take_crc()},
           in.number(),
           take_extents(in),
           take_extents(in)},
          in.flag(),
          in.number(),
          in.text()};
}

File expanded(const Window& item, std::int64_t max_bytes) {
  constexpr std::int64_t step = 1 << 17;
  std::string input = item.read(0, std::min(step, item.size()));
  if (!input.starts_with("\x28\xb5\x2f\xfd")) damaged("an item in it is not zstd");
  const auto decompressor = Decompressor::for_file("an item", input);
  std::error_code ignored;
  File file = File::create(partial_path(std::filesystem::temp_directory_path(ignored) / "item"));
  std::filesystem::remove(file.path(), ignored);

  std::string output(step, '\0');
  std::int64_t position = std::ssize(input);
  for (std::string_view rest = input;;) {
    if (rest.empty()) {
      rest = input = item.read(position, std::min(step, item.size() - position));
      position += std::ssize(input);
    }
    std::span room(output);
    try {
      if (!decompressor->step(rest, room)) return file;
    } catch (const Error& error) {
      damaged("{}", error.what());
    }
    const std::string_view made(output.data(), output.size() - room.size());
    max_bytes -= std::ssize(made);
    if (max_bytes < 0) damaged("a compressed item in it is far larger than it should be");
    file.append(made);
  }
}

}  // namespace weft::detail
