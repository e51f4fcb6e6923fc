#pragma once

#include "values/arguments.hpp"

// Each adds its part to `weft._native`. The package's Python files document it, and give it its
// public form.
namespace weft::python {

void bind_session(nb::module_& native);
void bind_arrays(nb::module_& native);
void bind_groups(nb::module_& native);
void bind_collectives(nb::module_& native);
void bind_state(nb::module_& native);
void bind_items(nb::module_& native);
void bind_checkpoints(nb::module_& native);
void bind_dense(nb::module_& native);
void bind_embedding(nb::module_& native);
void bind_data(nb::module_& native);
void bind_loader(nb::module_& native);
void bind_records(nb::module_& native);

}  // namespace weft::python
