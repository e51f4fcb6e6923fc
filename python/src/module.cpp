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

NB_MODULE(_native, native) {  // NOLINT: nanobind's names
  using namespace weft::python;
  // Arrays, and what they point into, may outlive the interpreter.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(raise_in_python);
  native.def("version", weft::version);
  native.attr("IS_FOR_HOST") = weft::space_is_host;
  bind_arrays(native);
  bind_groups(native);
  bind_session(native);
  bind_collectives(native);
  bind_state(native);
  bind_items(native);
  bind_checkpoints(native);
  bind_dense(native);
  bind_embedding(native);
  bind_data(native);
  bind_loader(native);
  bind_records(native);
}
