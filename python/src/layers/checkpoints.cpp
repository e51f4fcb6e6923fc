#include "bindings.hpp"
#include "layers/state.hpp"
#include "weft/checkpoint/convert.hpp"
#include "weft/checkpoint/diff.hpp"
#include "weft/checkpoint/series.hpp"
#include "weft/checkpoint/writer.hpp"

namespace weft::python {
namespace {

using Path = std::filesystem::path;

LoadOptions load_options(nb::dict given) {
  const Options options(std::move(given));
  const Choices<Strictness> levels{
      {"ignore", Strictness::ignore}, {"warn", Strictness::warn}, {"error", Strictness::error}};
  LoadOptions load;
  options.read("not_in_checkpoint", load.not_in_checkpoint, levels);
  options.read("not_requested", load.not_requested, levels);
  options.read("allow_cast", load.allow_cast);
  return load;
}

void bind_reports(nb::module_& native) {
  nb::class_<LoadReport>(native, "LoadReport", "The keys that only one side of a load had.")
      .def_ro("not_in_checkpoint", &LoadReport::not_in_checkpoint, "They kept their values.")
      .def_ro("not_requested", &LoadReport::not_requested);
  nb::class_<TensorInfo>(native, "TensorInfo")
      .def_ro("key", &TensorInfo::key)
      .def_prop_ro("dtype", [](const TensorInfo& self) { return dtype_name(self.type); })
      .def_ro("shape", &TensorInfo::shape)
      .def_ro("is_object", &TensorInfo::is_object);
  nb::class_<CheckpointInfo>(native, "CheckpointInfo")
      .def_prop_ro("format", [](const CheckpointInfo& self) { return name_of(self.format); })
      .def_ro("tensors", &CheckpointInfo::tensors)
      .def_ro("common", &CheckpointInfo::common)
      .def_ro("settings", &CheckpointInfo::settings)
      .def_ro("left_out", &CheckpointInfo::left_out);
}

void bind_reader(nb::module_& native) {
  using Self = Handle<CheckpointReader>;
  nb::class_<Self>(native, "CheckpointReader")
      .def_static("open",
                  [](Group& group, const Path& path) {
                    return collective(group, [&] { return Self(group, *group, path); });
                  })
      .def("info",
           [](const Self& self) { return collective(self.group(), [&] { return self->info(); }); })
      .def("earlier_links", [](const Self& self) { return self->earlier_links(); })
      .def(
          "verify",
          [](const Self& self) { return collective(self.group(), [&] { return self->verify(); }); })
      .def("load", [](const Self& self, OwningState& owner, nb::dict given) {
        const LoadOptions options = load_options(std::move(given));
        return collective(self.group(), [&] { return self->load(owner.state, options); });
      });
  native.def("host_array", [](std::string_view dtype, const Shape& shape, nb::handle bytes) {
    Array array{import_array(bytes, "the bytes", Access::write)};
    if (element_count(array.data.shape) != element_count(shape) * size_of(dtype_named(dtype)))
      refuse("the bytes do not fit the shape; give as many as it has");
    array.data.type = dtype_named(dtype);
    array.data.shape = shape;
    return array;
  });
  native.def("itemsize", [](std::string_view dtype) { return size_of(dtype_named(dtype)); });
}

/// What a CheckpointWriter and a series have in common. `Place` is a folder or a step.
template <class Writer, class Place>
nb::class_<Handle<Writer>> bind_writer(nb::module_& native, const char* name) {
  using Self = Handle<Writer>;
  return nb::class_<Self>(native, name)
      .def("save",
           [](const Self& self, const Place& place, const OwningState& owner, bool waits) {
             collective(self.group(), [&] {
               waits ? self->save(place, owner.state) : self->start_save(place, owner.state);
             });
           })
      .def("poll",
           [](const Self& self) { return collective(self.group(), [&] { return self->poll(); }); })
      .def("wait", [](const Self& self) { collective(self.group(), [&] { self->wait(); }); })
      .def("close", close<Writer>);
}

std::optional<std::int64_t> restore_latest(
    const Handle<Checkpoints>& self,
    const std::function<const OwningState*(CheckpointInfo)>& describe_for, nb::dict given) {
  const LoadOptions options = load_options(std::move(given));
  return collective(self.group(), [&] {
    return self->restore_latest(
        [&](const CheckpointInfo& info) { return describe_for(info)->state; }, options);
  });
}

void bind_series(nb::module_& native) {
  using Self = Handle<Checkpoints>;
  bind_writer<Checkpoints, std::int64_t>(native, "Checkpoints")
      .def_static(
          "open",
          [](Group& group, const Path& folder, int keep_last, std::int64_t keep_every,
             const std::optional<Path>& local_dir, int flush_every, bool parity, bool incremental) {
            const CheckpointsOptions options{.keep_last = keep_last,
                                             .keep_every = keep_every,
                                             .local_dir = local_dir,
                                             .flush_every = flush_every,
                                             .parity = parity,
                                             .incremental = incremental};
            return collective(group, [&] { return Self(group, *group, folder, options); });
          },
          nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg(),
          nb::arg())
      .def("flush",
           [](const Self& self) { return collective(self.group(), [&] { return self->flush(); }); })
      .def("steps",
           [](const Self& self) { return collective(self.group(), [&] { return self->steps(); }); })
      .def("path_of", [](const Self& self, std::int64_t step) { return self->path_of(step); })
      .def("report", [](const Self& self) { return self->report(); })
      .def("restore_latest", restore_latest);
}

std::map<std::string, std::string> convert(Group& group, const Path& source, const Path& target,
                                           nb::dict given) {
  const Options options(std::move(given));
  ConvertOptions converting{.should_stop = [&] { return runtime().stop_requested(*group); }};
  options.read("to", converting.to,
               {{"weft", CheckpointFormat::weft},
                {"hf", CheckpointFormat::hf},
                {"dcp", CheckpointFormat::dcp}});
  options.read("include", converting.include);
  options.read("exclude", converting.exclude);
  for (const auto& [from, to] :
       options.get<std::vector<std::pair<std::string, std::string>>>("rename"))
    converting.rename.push_back({from, to});
  if (const auto cast = options.get<std::optional<std::string>>("cast"))
    converting.cast = dtype_named(*cast);
  options.read("no_cast", converting.no_cast);
  options.read("max_shard_bytes", converting.max_shard_bytes);
  options.read("overwrite", converting.overwrite);
  return collective(
      group, [&] { return convert_checkpoint(*group, source, target, converting).left_out; });
}

auto diff(Group& group, const Path& first, const Path& second) {
  std::map<std::string, std::pair<std::string, bool>> by_key;
  for (const Difference& difference :
       collective(group, [&] { return diff_checkpoints(*group, first, second); }))
    by_key.emplace(difference.key, std::pair(difference.how, difference.was_compared));
  return by_key;
}

}  // namespace

void bind_checkpoints(nb::module_& native) {
  bind_reports(native);
  bind_reader(native);
  bind_writer<CheckpointWriter, Path>(native, "CheckpointWriter")
      .def_static("make", [](Group& group) {
        return collective(group, [&] { return Handle<CheckpointWriter>(group, *group); });
      });
  bind_series(native);
  native.def("convert", convert).def("diff", diff);
}

}  // namespace weft::python
