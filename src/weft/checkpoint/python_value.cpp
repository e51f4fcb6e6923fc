#include "weft/checkpoint/python_value.hpp"

#include <bit>
#include <cmath>

#include "weft/checkpoint/detail/python/torch_archive.hpp"
#include "weft/core/detail/encoding/json.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/state/detail/strided.hpp"

namespace weft {
namespace {

using detail::Json;
using detail::PyValue;
using PyKind = PyValue::Kind;

std::string dumped(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string in_hexadecimal(std::string_view bytes) {
  std::string digits;
  for (const char byte : bytes) digits += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  return digits;
}

class Translator {
 public:
  explicit Translator(std::string_view bytes)
      : archive_(detail::Window(bytes)), budget_(archive_.pickle()) {}

  std::string run() { return dumped(translate(archive_.root(), 0)); }

 private:
  Json translate(const PyValue& value, int depth) {
    budget_.spend(depth, value.text.size());
    if (value.kind == PyKind::none) return nullptr;
    if (value.kind == PyKind::boolean) return value.integer != 0;
    if (value.kind == PyKind::integer) return value.integer;
    if (value.kind == PyKind::text) return value.text;
    if (value.kind == PyKind::real) {
      const auto number = std::bit_cast<double>(value.integer);
      return std::isfinite(number) ? Json(number) : Json{{"$float", fmt::format("{}", number)}};
    }
    if (value.kind < PyKind::tuple)
      return {{fmt::format("${}", value.type_name()), in_hexadecimal(value.text)}};
    if (value.kind < PyKind::global || value.is_made_by("collections\nOrderedDict"))
      return contents_of(value, depth);
    if (detail::TorchArchive::is_tensor(value)) return tensor(value);
    Json object{{"$class", value.type_name()}};
    if (value.callee == nullptr) return object;
    if (!value.arguments->items.empty())
      object["arguments"] = translate(*value.arguments, depth + 1);
    if (!value.items.empty()) object["items"] = contents_of(value, depth);
    if (value.state != nullptr) object["state"] = translate(*value.state, depth + 1);
    return object;
  }

  Json contents_of(const PyValue& value, int depth) {
    Json contents = value.has_pairs ? Json::object() : Json::array();
    for (std::size_t at = 0; at < value.items.size(); ++at) {
      Json item = translate(*value.items[at], depth + 1);
      if (!value.has_pairs) {
        contents.push_back(std::move(item));
        continue;
      }
      // Keys inside keys are escaped again and again.
      const std::string key = item.is_string() ? item.get<std::string>() : dumped(item);
      budget_.spend(depth, key.size());
      contents[key] = translate(*value.items[++at], depth + 1);
    }
    return contents;
  }

  Json tensor(const PyValue& value) {
    try {
      const detail::StoredView view = archive_.view_of(value);
      return {{"$tensor", name_of(view.type)},
              {"shape", std::vector(view.shape.begin(), view.shape.end())},
              {"bytes", in_hexadecimal(elements_of(view))}};
    } catch (const detail::Unsupported& reason) {
      return {{"$class", value.type_name()}, {"unread", reason.what()}};
    }
  }

  std::string elements_of(const detail::StoredView& view) {
    const std::int64_t count = detail::volume(view.shape);
    const std::int64_t width = size_of(view.type);
    tensor_bytes_ += std::max(count * width, view.storage.bytes);
    if (tensor_bytes_ > 16 << 20) detail::damaged("its tensors are over the limit of 16 MiB");
    std::string storage = archive_.read(view.storage);
    std::string elements(static_cast<std::size_t>(count * width), '\0');
    detail::StridedCopier().gather({reinterpret_cast<std::byte*>(storage.data()), view.origin,
                                    width, view.shape, view.strides},
                                   {0, count}, reinterpret_cast<std::byte*>(elements.data()));
    return elements;
  }

  detail::TorchArchive archive_;
  detail::Budget budget_;
  std::int64_t tensor_bytes_ = 0;
};

}  // namespace

std::string python_value_as_json(std::string_view bytes) {
  try {
    return Translator(bytes).run();
  } catch (const Error& error) {
    detail::damaged("cannot read {} bytes as a value from torch.save: {}", bytes.size(),
                    error.what());
  }
}

}  // namespace weft
