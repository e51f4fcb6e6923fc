#include "layers/state.hpp"

#include <xxhash.h>
#ifdef WEFT_XXHASH_DISPATCH
#include <xxh_x86dispatch.h>
#endif

#include "bindings.hpp"
#include "weft/core/random.hpp"
#include "weft/reshard/reshard.hpp"

namespace weft::python {

// Not private, since nvcc takes kernels only from functions that have a name outside their file.
std::uint64_t digest_on_device(const Vector<const std::uint8_t>& bytes) {
  std::uint64_t sum = 0;
  Kokkos::parallel_reduce(
      "weft::python::digest", Range(Space(), 0, std::ssize(bytes)),
      KOKKOS_LAMBDA(std::int64_t at, std::uint64_t & partial) {
        partial += Random(0).bits(static_cast<std::uint64_t>(at) << 8U | bytes(at));
      },
      sum);
  return sum;
}

namespace {

/// Tells apart the contents of arrays that lie in one kind of memory. Nothing for one with gaps.
std::optional<std::uint64_t> digest(const Array& array) {
  const TensorData& data = array.data;
  if (!data.strides.empty()) return std::nullopt;
  const auto bytes = static_cast<std::size_t>(element_count(data.shape) * size_of(data.type));
  return local([&]() -> std::uint64_t {
    return data.is_on_device ? digest_on_device(as_vector<const std::uint8_t>(data))
                             : XXH3_64bits(data.pointer, bytes);
  });
}

void add_tensor(OwningState& self, const std::string& key, const Array& array, const Block& block) {
  try {
    self.state.add(key, block.of(array.data));
  } catch (const Error& error) {
    refuse("state: '{}': {}", key, error.what());
  }
}

std::size_t add_value(OwningState& self, const std::string& key, CommonValue value) {
  std::visit([&](auto& held) { self.state.add(key, held); },
             self.values.emplace_back(std::move(value)));
  return self.values.size() - 1;
}

std::size_t add_object(OwningState& self, const std::string& key, const nb::bytes& bytes,
                       const Block& cell) {
  self.state.add(key, ShardedObject::of(self.objects.emplace_back(bytes.c_str(), bytes.size()),
                                        cell.global_shape, cell.offset, cell.is_main ? 0 : 1));
  return self.objects.size() - 1;
}

}  // namespace

void bind_state(nb::module_& native) {
  using Text = const std::string&;
  native.def("digest", digest);
  nb::class_<Block>(native, "Block").def(nb::init<Shape, Shape, bool>());
  nb::class_<OwningState>(native, "State")
      .def(nb::init<>())
      .def("add_tensor", add_tensor)
      .def("add_value", add_value)
      .def("add_object", add_object)
      .def("value", [](const OwningState& self, std::size_t at) { return self.values.at(at); })
      .def("object",
           [](const OwningState& self, std::size_t at) {
             return nb::bytes(self.objects.at(at).data(), self.objects.at(at).size());
           })
      .def("record", [](OwningState& self, Text name, Text setting,
                        Text value) { self.state.record(name, setting, value); })
      .def("leave_out", [](OwningState& self, Text key) { self.state.set_non_persistent(key); });
  nb::class_<Handle<Resharder>>(native, "Resharder")
      .def_static("make",
                  [](Group& group, std::int64_t buffer_bytes) {
                    return local([&] {
                      return Handle<Resharder>(group, *group, ReshardOptions{buffer_bytes});
                    });
                  })
      .def("run", [](const Handle<Resharder>& self, const OwningState& from, OwningState& to) {
        collective(self.group(), [&] { self->run(from.state, to.state); });
      });
}

}  // namespace weft::python
