#pragma once

#include "layers/state.hpp"

// What the loaders of tokens and of records share.
namespace weft::python {

/// This rank's microbatches of one step.
template <class Part>
struct Microbatches {
  [[nodiscard]] std::int64_t end() const { return first + std::ssize(parts); }

  [[nodiscard]] std::size_t index_of(std::int64_t number) const {
    if (number < first || number >= end()) {
      refuse(
          "the batch has no microbatch {}, but range({}, {}) on this rank; give the loader the "
          "optimizer's group and number of microbatches",
          number, first, end());
    }
    return static_cast<std::size_t>(number - first);
  }

  [[nodiscard]] nb::object numbers() const {
    return nb::handle(reinterpret_cast<PyObject*>(&PyRange_Type))(first, end());
  }

  std::int64_t first = 0;
  std::vector<Part> parts = {};
};

template <class AnyLoader>
void bind_steps(nb::class_<Handle<AnyLoader>>& loader) {
  using Self = Handle<AnyLoader>;
  loader
      .def(
          "__iter__", [](Self& self) -> Self& { return self; }, nb::rv_policy::none)
      .def("step", [](const Self& self) { return self->step(); })
      .def("total_steps", [](const Self& self) { return self->total_steps(); })
      .def("seek", [](const Self& self,
                      std::int64_t step) { collective(self.group(), [&] { self->seek(step); }); })
      .def("describe", describe<AnyLoader>);
}

}  // namespace weft::python
