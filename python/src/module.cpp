#include "bindings.hpp"
#include "weft/core/version.hpp"
#include "weft/core/views.hpp"

namespace weft::python {
namespace {

void raise_in_python(const std::exception_ptr& failure, void* /*payload*/) {
  try {
    std::rethrow_exception(failure);
  } catch (const Error& error) {
    const nb::object types = nb::module_::import_("weft._errors").attr("BY_KIND");
    const nb::object type = types[static_cast<int>(error.kind())];
    PyErr_SetObject(type.ptr(), to_text(error.what()).ptr());
  }
}

}  // namespace
}  // namespace weft::python

NB_MODULE(_native, module) {  // NOLINT: nanobind's names
  using namespace weft::python;
  // Arrays, and what they point into, may outlive the interpreter.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(raise_in_python);
  module.def("version", weft::version);
  module.attr("IS_FOR_HOST") = weft::space_is_host;
  bind_arrays(module);
  bind_groups(module);
  bind_session(module);
  bind_collectives(module);
  bind_state(module);
  bind_checkpoints(module);
  bind_dense(module);
  bind_embedding(module);
  bind_data(module);
}
