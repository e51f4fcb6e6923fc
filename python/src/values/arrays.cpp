#include "values/arrays.hpp"

#include <nanobind/ndarray.h>

#include <array>
#include <numeric>

#include "bindings.hpp"
#include "runtime/handle.hpp"
#include "runtime/streams.hpp"

namespace weft::python {
namespace {

using Code = nb::dlpack::dtype_code;

struct Dtype {
  ElementType type;
  std::string_view name;
  Code code;

  [[nodiscard]] nb::dlpack::dtype in_dlpack() const {
    return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * size_of(type)), 1};
  }
};

constexpr std::array dtypes{
    Dtype{ElementType::u8, "uint8", Code::UInt},
    Dtype{ElementType::i8, "int8", Code::Int},
    Dtype{ElementType::u16, "uint16", Code::UInt},
    Dtype{ElementType::i16, "int16", Code::Int},
    Dtype{ElementType::u32, "uint32", Code::UInt},
    Dtype{ElementType::i32, "int32", Code::Int},
    Dtype{ElementType::u64, "uint64", Code::UInt},
    Dtype{ElementType::i64, "int64", Code::Int},
    Dtype{ElementType::f32, "float32", Code::Float},
    Dtype{ElementType::f64, "float64", Code::Float},
    Dtype{ElementType::f16, "float16", Code::Float},
    Dtype{ElementType::bf16, "bfloat16", Code::Bfloat},
    Dtype{ElementType::boolean, "bool", Code::Bool},
    Dtype{ElementType::c64, "complex64", Code::Complex},
    Dtype{ElementType::c128, "complex128", Code::Complex},
    Dtype{ElementType::f8_e4m3, "float8_e4m3fn", Code::Float8_E4M3FN},
    Dtype{ElementType::f8_e5m2, "float8_e5m2", Code::Float8_E5M2},
    Dtype{ElementType::f8_e4m3_fnuz, "float8_e4m3fnuz", Code::Float8_E4M3FNUZ},
    Dtype{ElementType::f8_e5m2_fnuz, "float8_e5m2fnuz", Code::Float8_E5M2FNUZ}};

template <class Matches>
const Dtype* find_dtype(const Matches& matches) {
  const auto* const found = std::find_if(dtypes.begin(), dtypes.end(), matches);
  return found == dtypes.end() ? nullptr : found;
}

const Dtype& dtype_of(ElementType type) {
  return *find_dtype([&](const Dtype& dtype) { return dtype.type == type; });
}

// nanobind would name no stream, and hide the reason for a refusal.
nb::object capsule_of(nb::handle given, std::string_view name) {
  if (!nb::hasattr(given, "__dlpack__")) {
    refuse("{} is a {}; give an array of NumPy or PyTorch, or another that has __dlpack__", name,
           nb::inst_name(given).c_str());
  }
  // PyTorch would hand over the values without their sign.
  if (nb::hasattr(given, "is_neg") && given.attr("is_neg")().is(Py_True))
    refuse("{} is a negated view; give its resolve_neg()", name);
  try {
    const bool needs_detach = nb::getattr(given, "requires_grad", nb::none()).is(Py_True);
    const nb::object array = needs_detach ? given.attr("detach")() : nb::borrow(given);
    nb::object stream = nb::none();
    if (!space_is_host &&
        nb::cast<int>(array.attr("__dlpack_device__")()[0]) == nb::device::cuda::value)
      stream = nb::int_(own_stream());
    try {
      return array.attr("__dlpack__")(nb::arg("stream") = stream,
                                      nb::arg("max_version") = nb::make_tuple(1, 1));
    } catch (const nb::python_error& error) {
      if (!error.matches(PyExc_TypeError)) throw;  // as the protocol says of older producers
    }
    return array.attr("__dlpack__")(nb::arg("stream") = stream);
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) throw;
    refuse("{} cannot share its memory ({}); give a plain array of numbers", name,
           nb::str(error.value()).c_str());
  }
}

bool lies_on_own_gpu(const nb::ndarray<nb::ro>& array, std::string_view name) {
  const int device = array.device_type();
  if (device == nb::device::cpu::value || device == nb::device::cuda_host::value) return false;
  if (device == nb::device::cuda::value && array.device_id() == own_gpu()) return true;
  if (space_is_host)
    refuse("{} is not in host memory; move it there, or build Weft on a Kokkos with CUDA", name);
  refuse("{} is on another device than this rank's GPU; move it to cuda:{}", name, own_gpu());
}

void check_layout(const TensorData& data, std::string_view name, Access access) {
  if (element_count(data.shape) == 0) return;
  if (data.pointer == nullptr) refuse("{} has no memory of its own; give a plain array", name);
  for (const std::int64_t stride : data.strides) {
    if (stride < 0) refuse("{} has a negative stride; give a copy of it", name);
    if (stride == 0 && access == Access::write)
      refuse("{} is broadcast, so it cannot be written; give it memory of its own", name);
  }
}

template <class Framework>
nb::object exported(nb::handle self) {
  const TensorData& data = nb::cast<const Array&>(self).data;
  const std::vector<std::size_t> shape(data.shape.begin(), data.shape.end());
  return nb::ndarray<Framework>(
             data.pointer, shape.size(), shape.data(), self, nullptr,
             dtype_of(data.type).in_dlpack(),
             data.is_on_device ? nb::device::cuda::value : nb::device::cpu::value,
             data.is_on_device ? own_gpu() : 0)
      .cast();
}

nb::object to_dlpack(nb::handle self, std::optional<std::intptr_t> stream,
                     const nb::kwargs& others) {
  if (nb::cast<const Array&>(self).data.is_on_device && stream != -1)
    order_streams(static_cast<std::uintptr_t>(stream.value_or(1)), own_stream());
  return exported<nb::array_api>(self).attr("__dlpack__")(**others);
}

nb::object to_numpy(nb::handle self, nb::handle /*dtype*/, std::optional<bool> copy) {
  const TensorData& data = nb::cast<const Array&>(self).data;
  const Code code = dtype_of(data.type).code;
  if (data.is_on_device || code == Code::Bfloat || code > Code::Bool) {
    refuse(
        "NumPy cannot hold this {} array{}; use torch.from_dlpack, or ask for it as another type",
        dtype_name(data.type), data.is_on_device ? " on a GPU" : "");
  }
  // NumPy casts the result itself.
  const nb::object array = exported<nb::numpy>(self);
  return copy == true ? array.attr("copy")() : array;
}

nb::tuple shape_of(const Array& array) {
  return nb::tuple(nb::cast(array.data.shape));
}

/// Checkpoints only copy bytes, and the tensors of a mapped safetensors file may lie anywhere.
TensorData import_unaligned(nb::handle array, std::string_view name, Access access) {
  if (const Array* own = nullptr; nb::try_cast(array, own, false) && own != nullptr)
    return own->data;
  const nb::object capsule = capsule_of(array, name);
  auto imported = std::make_shared<nb::ndarray<nb::ro>>();
  nb::ndarray<> writable;
  if (nb::try_cast(capsule, writable, false)) {
    *imported = nb::ndarray<nb::ro>(writable);
  } else if (access == Access::write || !nb::try_cast(capsule, *imported, false)) {
    refuse("{} is read-only; give an array that can be written", name);
  }
  const Dtype* const dtype =
      find_dtype([&](const Dtype& known) { return known.in_dlpack() == imported->dtype(); });
  if (dtype == nullptr) refuse("{} has a type that Weft lacks; view it as integers", name);
  TensorData data(dtype->type, {}, const_cast<void*>(imported->data()));
  for (std::size_t axis = 0; axis < imported->ndim(); ++axis) {
    data.shape.push_back(imported->shape_ptr()[axis]);
    data.strides.push_back(data.shape.back() > 1 ? imported->stride(axis) : 1);
  }
  data.is_on_device = lies_on_own_gpu(*imported, name);
  data.is_read_only = access == Access::read;
  data.owner = std::move(imported);
  check_layout(data, name, access);
  std::int64_t dense_stride = 1;
  bool has_gaps = false;
  for (std::size_t axis = data.shape.size(); axis-- > 0; dense_stride *= data.shape[axis])
    has_gaps = has_gaps || (data.shape[axis] > 1 && data.strides[axis] != dense_stride);
  if (!has_gaps || dense_stride == 0) data.strides.clear();
  return data;
}

}  // namespace

TensorData import_array(nb::handle array, std::string_view name, Access access) {
  TensorData data = import_unaligned(array, name, access);
  const auto alignment = static_cast<std::uintptr_t>(
      size_of(data.type) / (dtype_of(data.type).code == Code::Complex ? 2 : 1));
  if (element_count(data.shape) > 0 &&
      reinterpret_cast<std::uintptr_t>(data.pointer) % alignment != 0)
    refuse("{} is not aligned for its type; give a copy of it", name);
  return data;
}

TensorData import_dense(nb::handle array, std::string_view name, Access access) {
  TensorData data = import_array(array, name, access);
  if (!data.strides.empty()) refuse("{} is not contiguous; give a contiguous copy of it", name);
  if (!space_is_host && !data.is_on_device && element_count(data.shape) > 0)
    refuse("{} is in host memory; move it to this rank's GPU, cuda:{}", name, own_gpu());
  return data;
}

TensorData import_dense(nb::handle array, std::string_view name, ElementType type, int axes,
                        Access access) {
  TensorData data = import_dense(array, name, access);
  if (data.type != type || std::ssize(data.shape) != axes) {
    refuse("{} is {} with {} axes; give {} with {}", name, dtype_name(data.type), data.shape.size(),
           dtype_name(type), axes);
  }
  return data;
}

std::string_view dtype_name(ElementType type) {
  return dtype_of(type).name;
}

ElementType dtype_named(std::string_view name) {
  const Dtype* const dtype = find_dtype([&](const Dtype& known) { return known.name == name; });
  if (dtype == nullptr) refuse("'{}' is not a type; use a name such as 'float32'", name);
  return dtype->type;
}

std::int64_t element_count(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies<>());
}

TensorData ArrayPool::take(ElementType type, const Shape& shape) {
  constexpr std::size_t most_buffers = 8;
  const auto bytes = static_cast<std::size_t>(element_count(shape) * size_of(type));
  auto buffer = std::find_if(buffers_.begin(), buffers_.end(), [&](const auto& kept) {
    return kept.use_count() == 1 && kept->size() >= bytes && kept->size() / 2 <= bytes;
  });
  if (buffer == buffers_.end()) {
    if (buffers_.size() == most_buffers) buffers_.erase(buffers_.begin());
    const auto room = static_cast<std::int64_t>(bytes + bytes / 4);
    buffer = buffers_.insert(
        buffers_.end(),
        std::make_shared<Vector<std::byte>>(allocate<std::byte>("weft::python::result", room)));
  }
  TensorData data(type, shape, (*buffer)->data());
  data.is_on_device = !space_is_host;
  data.owner = deferred(*buffer);
  return data;
}

void bind_arrays(nb::module_& native) {
  nb::class_<Array>(native, "Array",
                    "Memory that Weft has filled. `torch.from_dlpack` and `numpy.asarray` take it\n"
                    "without a copy, and keep it alive.")
      .def_prop_ro("shape", shape_of, nb::sig("def shape(self) -> tuple[int, ...]"))
      .def_prop_ro("dtype", [](const Array& self) { return dtype_name(self.data.type); })
      .def("__len__", [](const Array& self) { return self.data.shape.at(0); })
      .def("__repr__",
           [](const Array& self) {
             return fmt::format("weft.Array({}, {})", nb::repr(shape_of(self)).c_str(),
                                dtype_name(self.data.type));
           })
      .def("__array__", to_numpy, nb::arg("dtype") = nb::none(), nb::arg("copy") = nb::none())
      .def("__dlpack__", to_dlpack, nb::kw_only(), nb::arg("stream") = nb::none(),
           nb::arg("others"))
      .def("__dlpack_device__", [](const Array& self) {
        return self.data.is_on_device ? std::pair(+nb::device::cuda::value, own_gpu())
                                      : std::pair(+nb::device::cpu::value, 0);
      });
  native.def("address", [](const Array& array) {
    return reinterpret_cast<std::uintptr_t>(array.data.pointer);
  });
  // Each import from PyTorch takes microseconds, so a state's arrays are imported once.
  native.def(
      "borrow",
      [](nb::handle array, std::string_view name, bool writes) {
        return Array{import_unaligned(array, name, writes ? Access::write : Access::read)};
      },
      nb::arg("array").none(), nb::arg("name"), nb::arg("writes"));
}

}  // namespace weft::python
