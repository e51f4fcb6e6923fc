#include <tuple>

#include <nanobind/stl/tuple.h>

#include "bindings.hpp"
#include "layers/state.hpp"
#include "weft/reshard/item_list.hpp"

namespace weft::python {
namespace {

using ItemsHandle = Handle<ItemList>;

ItemsHandle make_items(Group& group, const nb::dict& given) {
  require_running();
  const ItemListOptions options = together(group, [&] {
    ItemListOptions read;
    using Columns = std::vector<std::tuple<std::string, std::string, Shape>>;
    for (const auto& [name, type, shape] : Options(given).get<Columns>("columns"))
      read.columns.push_back({name, dtype_named(type), shape});
    return read;
  });
  return collective(group, [&] { return ItemsHandle(group, *group, options); });
}

Array column_of(const ItemsHandle& self, const std::string& name) {
  Array column{local([&] { return self->tensor_data(name); })};
  column.data.owner = deferred(column.data.owner);
  return column;
}

void migrate(const ItemsHandle& self, nb::handle given) {
  if (given.is_none()) return collective(self.group(), [&] { self->migrate(); });
  const TensorData owners =
      together(self.group(), [&] { return import_dense(given, "owners", ElementType::i32, 1); });
  collective(self.group(), [&] { self->migrate(as_vector<const int>(owners)); });
}

}  // namespace

void bind_items(nb::module_& native) {
  nb::class_<ItemsHandle>(native, "ItemList")
      .def_static("make", make_items)
      .def("size", [](const ItemsHandle& self) { return self->size(); })
      .def("resize",
           [](const ItemsHandle& self, std::int64_t count) { local([&] { self->resize(count); }); })
      .def("column", column_of)
      .def("migrate", migrate, nb::arg("owners").none())
      .def("describe", describe<ItemList>);
}

}  // namespace weft::python
