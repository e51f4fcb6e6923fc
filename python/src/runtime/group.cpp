#include "runtime/group.hpp"

#include <array>

#include "bindings.hpp"
#include "runtime/session.hpp"
#include "weft/mesh/mesh.hpp"

namespace weft::python {
namespace {

using AxisSizes = std::vector<std::pair<std::string, int>>;

std::vector<Axis> axes_of(const AxisSizes& sizes) {
  std::vector<Axis> axes;
  for (const auto& [name, size] : sizes) axes.push_back({name, size});
  return axes;
}

AxisSizes sizes_of(const std::vector<Axis>& axes) {
  AxisSizes sizes;
  for (const auto& [name, size] : axes) sizes.emplace_back(name, size);
  return sizes;
}

/// Collective over the members. The handle's group is the parent, whose ranks the layout has.
Handle<Mesh> adopt_mesh(Group& parent, const Mesh& mesh) {
  if (mesh.is_member()) {
    group_for(mesh.all());
    for (const Axis& axis : mesh.layout().axes()) group_for(mesh[axis.name]);
  }
  return Handle<Mesh>(parent, mesh);
}

Handle<Mesh> make_mesh(Group& parent, const AxisSizes& sizes, bool by_node,
                       const std::optional<std::vector<int>>& ranks) {
  return collective(parent, [&] {
    if (!ranks) return adopt_mesh(parent, Mesh(*parent, axes_of(sizes), {.by_node = by_node}));
    std::optional<Layout> layout;
    parent->together([&] { layout = Layout::of_ranks(axes_of(sizes), *ranks); });
    return adopt_mesh(parent, Mesh::of_layout(*parent, *layout));
  });
}

template <class Derive>
Handle<Mesh> derive_mesh(const Handle<Mesh>& mesh, const Derive& derive) {
  const auto work = [&] { return adopt_mesh(mesh.group(), derive(*mesh)); };
  return mesh->is_member() ? collective(group_for(mesh->all()), work) : local(work);
}

void bind_mesh(nb::module_& native) {
  using Self = Handle<Mesh>;
  using Names = std::vector<std::string>;
  native.def("parse_axes", [](std::string_view text) { return sizes_of(parse_axes(text)); });
  nb::class_<Self>(native, "Mesh")
      .def_static("make", make_mesh, nb::arg(), nb::arg(), nb::arg(), nb::arg().none())
      .def("axes", [](const Self& self) { return sizes_of(self->layout().axes()); })
      .def("ranks", [](const Self& self) { return self->layout().ranks(); })
      .def("is_member", [](const Self& self) { return self->is_member(); })
      .def("coordinates", [](const Self& self) { return self->coordinates(); })
      .def(
          "parent", [](const Self& self) -> Group& { return self.group(); },
          nb::rv_policy::reference)
      .def(
          "all", [](const Self& self) -> Group& { return group_for(self->all()); },
          nb::rv_policy::reference)
      .def(
          "along",
          [](const Self& self, std::string_view axis) -> Group& {
            return group_for((*self)[axis]);
          },
          nb::rv_policy::reference)
      .def("slice",
           [](const Self& self, const Names& axes) {
             return derive_mesh(self, [&](const Mesh& mesh) { return mesh.slice(axes); });
           })
      .def("flatten",
           [](const Self& self, const Names& axes, const std::string& name) {
             return derive_mesh(self, [&](const Mesh& mesh) { return mesh.flatten(axes, name); });
           })
      .def("unflatten", [](const Self& self, const std::string& axis, const AxisSizes& parts) {
        return derive_mesh(self,
                           [&](const Mesh& mesh) { return mesh.unflatten(axis, axes_of(parts)); });
      });
}

void agree(Group& group, std::optional<int> kind, const std::string& message) {
  collective(group, [&] {
    group->together([&] {
      if (kind) throw Error(static_cast<Error::Kind>(*kind), message);
    });
  });
}

/// The ranks' texts end to end, on all of them.
std::string joined(Group& group, const std::string& text) {
  return collective(group, [&] {
    std::string all;
    for (const std::string& part : group->gather(text)) all += part;
    return group->broadcast(std::move(all));
  });
}

std::pair<std::int64_t, std::int64_t> min_max(Group& group, std::int64_t value) {
  std::array bounds{~value, value};
  collective(group, [&] { group->all_reduce(std::span(bounds), Reduction::max); });
  return {~bounds[0], bounds[1]};
}

}  // namespace

std::vector<Group*>& all_groups() {
  static auto& groups = *new std::vector<Group*>;
  return groups;
}

Group& group_for(const Communicator& ranks) {
  std::vector<Group*>& groups = all_groups();
  for (Group* known : groups) {
    if (known->communicator == ranks) return *known;
  }
  const std::int64_t id = ranks.all_reduce(groups.empty() ? 0 : groups.back()->id, Reduction::max);
  return *groups.emplace_back(new Group{.communicator = ranks,
                                        .name = ranks.name(),
                                        .rank = ranks.rank(),
                                        .job_ranks = ranks.all_gather(runtime().world().rank()),
                                        .id = id + 1});
}

void bind_groups(nb::module_& native) {
  nb::class_<Group>(native, "Group")
      .def_ro("name", &Group::name)
      .def_ro("rank", &Group::rank)
      .def_ro("job_ranks", &Group::job_ranks)
      .def("agree", agree, nb::arg("kind").none(), nb::arg("message"))
      .def("joined", joined)
      .def("min_max", min_max)
      .def("all_gather",
           [](Group& self, std::int64_t value) {
             return collective(self, [&] { return self->all_gather(value); });
           })
      .def(
          "split",
          [](Group& self, int colour, int key, const std::string& name) -> Group& {
            return collective(
                self, [&]() -> Group& { return group_for(self->split(colour, key, name)); });
          },
          nb::rv_policy::reference);
  bind_mesh(native);
}

}  // namespace weft::python
