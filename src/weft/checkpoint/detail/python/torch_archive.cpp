#include "weft/checkpoint/detail/python/torch_archive.hpp"

#include <algorithm>
#include <array>

#include "weft/core/detail/encoding/checksum.hpp"
#include "weft/core/detail/encoding/little_endian.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/state/detail/strided.hpp"

namespace weft::detail {
namespace {

using Kind = PyValue::Kind;
using namespace std::string_view_literals;

struct TorchType {
  ElementType type;
  std::string_view dtype;
  std::string_view storage = {};  // the newer types have no class of their own
};

constexpr std::array<TorchType, 19> torch_types{{
    {ElementType::u8, "torch\nuint8", "torch\nByteStorage"},
    {ElementType::i8, "torch\nint8", "torch\nCharStorage"},
    {ElementType::u16, "torch\nuint16"},
    {ElementType::i16, "torch\nint16", "torch\nShortStorage"},
    {ElementType::u32, "torch\nuint32"},
    {ElementType::i32, "torch\nint32", "torch\nIntStorage"},
    {ElementType::u64, "torch\nuint64"},
    {ElementType::i64, "torch\nint64", "torch\nLongStorage"},
    {ElementType::f32, "torch\nfloat32", "torch\nFloatStorage"},
    {ElementType::f64, "torch\nfloat64", "torch\nDoubleStorage"},
    {ElementType::f16, "torch\nfloat16", "torch\nHalfStorage"},
    {ElementType::bf16, "torch\nbfloat16", "torch\nBFloat16Storage"},
    {ElementType::boolean, "torch\nbool", "torch\nBoolStorage"},
    {ElementType::c64, "torch\ncomplex64", "torch\nComplexFloatStorage"},
    {ElementType::c128, "torch\ncomplex128", "torch\nComplexDoubleStorage"},
    {ElementType::f8_e4m3, "torch\nfloat8_e4m3fn"},
    {ElementType::f8_e5m2, "torch\nfloat8_e5m2"},
    {ElementType::f8_e4m3_fnuz, "torch\nfloat8_e4m3fnuz"},
    {ElementType::f8_e5m2_fnuz, "torch\nfloat8_e5m2fnuz"},
}};

constexpr std::string_view rebuild_v1 = "torch._utils\n_rebuild_tensor";
constexpr std::string_view rebuild_v2 = "torch._utils\n_rebuild_tensor_v2";
constexpr std::string_view rebuild_v3 = "torch._utils\n_rebuild_tensor_v3";
constexpr std::string_view rebuild_subclass = "torch._tensor\n_rebuild_from_type_v2";

ElementType type_by(std::string_view TorchType::*field, const PyValue& global) {
  const auto* const found = std::ranges::find(torch_types, global.text, field);
  if (global.kind != Kind::global) damaged("a tensor in it has no type");
  if (found == torch_types.end()) throw Unsupported("it has the type " + global.type_name());
  return found->type;
}

/// The function and the arguments that make the values, without a Parameter around them.
std::pair<const PyValue*, const PyValue*> unwrapped(const PyValue& tensor) {
  const PyValue* inner = &tensor;
  if (tensor.callee->text.starts_with("torch._utils\n_rebuild_parameter"))
    inner = &tensor.arguments->at(0);
  if (!TorchArchive::is_tensor(*inner)) damaged("a parameter in it has no tensor");
  if (!inner->is_made_by(rebuild_subclass)) return {inner->callee, inner->arguments};
  // A subclass has its values as a plain tensor has, unless it only wraps other tensors.
  if (inner->arguments->at(0).text.ends_with("_wrapper_subclass"))
    throw Unsupported("it is a " + inner->arguments->at(1).type_name());
  return {&inner->arguments->at(0), &inner->arguments->at(2)};
}

void check_bounds(const StoredView& view) {
  if (volume(view.shape) == 0) return;
  std::int64_t last = view.origin;
  bool overflows = false;
  for (std::size_t axis = 0; axis < view.shape.size(); ++axis) {
    std::int64_t reach = 0;
    overflows = overflows ||
                __builtin_mul_overflow(view.shape[axis] - 1, view.strides[axis], &reach) ||
                __builtin_add_overflow(last, reach, &last);
  }
  if (overflows || last > view.storage.bytes - size_of(view.type))
    damaged("a tensor in it reaches past its storage of {} bytes", view.storage.bytes);
}

void begin_archive(ZipWriter& zip, std::string_view pickle) {
  for (const auto& [name, bytes] :
       {std::pair("data.pkl", pickle), {"byteorder", "little"}, {"version", "3\n"}}) {
    zip.begin(name);
    zip.append(bytes);
  }
}

}  // namespace

ElementType type_of_dtype(const PyValue& dtype) {
  return type_by(&TorchType::dtype, dtype);
}

std::string dtype_of(ElementType type) {
  return std::string(std::ranges::find(torch_types, type, &TorchType::type)->dtype);
}

bool is_old_torch_file(std::string_view start) {
  constexpr auto pickled_magic = "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19"sv;
  return start.starts_with('\x80') && start.substr(0, 24).find(pickled_magic) != std::string::npos;
}

TorchArchive::TorchArchive(const Window& window) : window_(window) {
  if (is_old_torch_file(window.read(0, std::min<std::int64_t>(window.size(), 24)))) {
    open_old_format();
    return;
  }
  const ZipReader& zip = zip_.emplace(window);
  if (zip.has("constants.pkl")) bad_input("it is TorchScript; in PyTorch, save its state_dict()");
  if (zip.has("byteorder") && zip.read("byteorder", 16) != "little")
    bad_input("it was saved on a big-endian machine; load and save it in PyTorch on another");
  if (!zip.has("data.pkl") && !zip.has("version"))
    bad_input("it is a ZIP archive that torch.save did not write; convert it to safetensors");
  bytes_ = zip.read("data.pkl", max_pickle_bytes);
  pickle_ = std::make_unique<Pickle>(bytes_);
}

// Five pickles: a magic number, a version, the machine, the value, and the keys of the storages.
// Then each storage, after its number of elements.
void TorchArchive::open_old_format() {
  bytes_ = window_.read(0, std::min<std::int64_t>(window_.size(), 32 << 20));
  std::int64_t position = 0;
  const auto next = [&] {
    auto pickle = std::make_unique<Pickle>(
        std::string_view(bytes_).substr(static_cast<std::size_t>(position)),
        std::ssize(bytes_) < window_.size());
    position += pickle->bytes();
    return pickle;
  };
  next();
  next();
  if (next()->root().at("little_endian").integer == 0)
    bad_input("it was saved on a big-endian machine; load and save it in PyTorch on another");
  pickle_ = next();
  std::map<std::string_view, const PyValue*> classes;
  for (const PyValue& value : pickle_->values()) {
    if (value.kind == Kind::persistent && value.arguments->at(0).text == "storage")
      classes[value.arguments->at(2).as_text().substr(0, 64)] = &value.arguments->at(1);
  }
  const auto keys = next();
  for (const PyValue* key : keys->root().as_list()) {
    const auto known = classes.find(key->as_text());
    if (known == classes.end()) damaged("it lists a storage that nothing uses");
    const auto* const type =
        std::ranges::find(torch_types, known->second->text, &TorchType::storage);
    if (type == torch_types.end() || type->storage.empty())
      bad_input("it is in the old format, with a {}", known->second->type_name());
    const auto count = number_at<std::int64_t>(window_.read(position, 8), 0);
    position += 8;
    if (count < 0 || count > (window_.size() - position) / size_of(type->type))
      damaged("it ends inside a storage");
    old_storages_[known->first] = {window_.start() + position, count * size_of(type->type)};
    position += count * size_of(type->type);
  }
}

Storage TorchArchive::storage_named(std::string_view key) const {
  if (zip_) return zip_->locate(fmt::format("data/{:.200}", key));
  const auto found = old_storages_.find(key);
  if (found == old_storages_.end()) damaged("it lacks the storage '{:.200}'", key);
  return found->second;
}

bool TorchArchive::is_tensor(const PyValue& value) {
  return value.is_made_by(rebuild_subclass) ||
         (value.callee != nullptr && value.callee->kind == Kind::global &&
          value.callee->text.starts_with("torch._utils\n_rebuild_"));
}

StoredView TorchArchive::view_of(const PyValue& tensor) const {
  if (!is_tensor(tensor)) {
    if (tensor.callee != nullptr) throw Unsupported("it is made by " + tensor.type_name());
    damaged("it holds a {} in place of a tensor", tensor.type_name());
  }
  const auto [function, arguments] = unwrapped(tensor);
  const bool has_dtype = function->text == rebuild_v3;
  if (!has_dtype && function->text != rebuild_v2 && function->text != rebuild_v1)
    throw Unsupported("it is no plain tensor, but made by " + function->type_name());
  const auto given = arguments->as_list();
  if (given.size() > (has_dtype ? 7 : 6) && !given.back()->items.empty())
    throw Unsupported("it is a conjugated or negated view");
  if (arguments->at(0).kind != Kind::persistent) damaged("a tensor in it has no storage");
  const PyValue& id = *arguments->at(0).arguments;
  if (id.as_list().size() > 5 && id.at(5).kind != Kind::none)
    throw Unsupported("it is on a view of a storage, as before PyTorch 0.4");

  StoredView view{
      has_dtype ? type_of_dtype(arguments->at(6)) : type_by(&TorchType::storage, id.at(1)),
      storage_named(id.at(2).as_text())};
  const std::vector<std::int64_t> shape = arguments->at(2).as_counts();
  const std::vector<std::int64_t> strides = arguments->at(3).as_counts();
  if (const auto fault = fault_in_shape(shape)) throw Unsupported(*fault);
  if (strides.size() != shape.size()) damaged("a tensor in it has the wrong number of strides");
  const auto in_bytes = [&](std::int64_t elements) {
    return std::min(elements, INT64_MAX / 32) * size_of(view.type);
  };
  view.shape = Extents(shape);
  view.origin = in_bytes(arguments->at(1).as_count());
  for (const std::int64_t stride : strides) view.strides.push_back(in_bytes(stride));
  check_bounds(view);
  return view;
}

std::string TorchArchive::read(const Storage& storage) const {
  if (storage.bytes > max_pickle_bytes) bad_input("a storage in it is over the limit of 1 GiB");
  std::string bytes = window_.read(storage.position - window_.start(), storage.bytes);
  if (storage.crc && storage.crc != crc_of(bytes)) damaged("a storage in it fails its CRC");
  return bytes;
}

std::string archive_of(std::string_view pickle) {
  std::string archive;
  ZipWriter zip([&](std::string_view bytes) { archive += bytes; });
  begin_archive(zip, pickle);
  zip.finish();
  return archive;
}

bool is_torch_archive(std::string_view bytes) {
  try {
    return bytes.starts_with(zip_magic) && ZipReader(Window(bytes)).has("data.pkl");
  } catch (const Error&) {
    return false;
  }
}

void begin_tensor(ZipWriter& zip, ElementType type, const Extents& shape) {
  const TorchType& names = *std::ranges::find(torch_types, type, &TorchType::type);
  const bool is_untyped = names.storage.empty();
  Pickler out;
  out.global(is_untyped ? rebuild_v3 : rebuild_v2).put(Opcode::mark);
  out.put(Opcode::mark).text("storage");
  out.global(is_untyped ? "torch.storage\nUntypedStorage" : names.storage).text("0").text("cpu");
  out.integer(volume(shape) * (is_untyped ? size_of(type) : 1));
  out.put(Opcode::tuple).put(Opcode::persistent_id);
  out.integer(0).tuple(shape).tuple(row_major(nullptr, 1, shape).strides).put(Opcode::no);
  out.global("collections\nOrderedDict").put(Opcode::empty_tuple).put(Opcode::reduce);
  if (is_untyped) out.global(names.dtype);
  begin_archive(zip, out.put(Opcode::tuple).put(Opcode::reduce).finish());
  zip.begin("data/0");
}

}  // namespace weft::detail
