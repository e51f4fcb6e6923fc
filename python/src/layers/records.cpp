#include "bindings.hpp"
#include "layers/loaders.hpp"
#include "weft/core/messages.hpp"
#include "weft/data/pack_records.hpp"
#include "weft/data/record_loader.hpp"

namespace weft::python {
namespace {

/// Calls `work` with a value of the column's type.
template <class Work>
auto with_type_of(const RecordColumn& column, const Work& work) {
  if (column.type == ColumnType::i64) return work(std::int64_t());
  if (column.type == ColumnType::f32) return work(float());
  if (column.type == ColumnType::f64) return work(double());
  return work(std::uint64_t());
}

template <class T>
Array vector_array(const T* values, std::size_t count, bool is_on_device,
                   std::shared_ptr<const void> owner) {
  TensorData data(element_type_of<T>(), {static_cast<std::int64_t>(count)}, const_cast<T*>(values));
  data.is_on_device = is_on_device;
  data.owner = std::move(owner);
  return {data};
}

template <class T>
Array host_array(std::vector<T> values) {
  const std::size_t count = values.size();
  values.resize(count + 1);  // so that even an empty one has an address
  const auto owner = std::make_shared<std::vector<T>>(std::move(values));
  return vector_array(owner->data(), count, false, owner);
}

/// Its arrays are found at once, since a RecordBatch cannot tell them after the next.
struct KeptRecordBatch {
  KeptRecordBatch(const RecordBatch& batch, const std::vector<RecordColumn>& columns,
                  const std::shared_ptr<const void>& memory)
      : size(batch.size()), first_sample(batch.first_sample()) {
    const auto array_of = [&](const auto& view) {
      return vector_array(view.data(), view.size(), !space_is_host, memory);
    };
    for (const RecordColumn& column : columns) {
      values.emplace(column.name, with_type_of(column, [&]<class T>(T) {
                       return array_of(batch.column<T>(column.name));
                     }));
      if (column.is_list) offsets.emplace(column.name, array_of(batch.offsets(column.name)));
    }
  }

  [[nodiscard]] KeptRecordBatch microbatch(std::int64_t number) const {
    return microbatches.parts[microbatches.index_of(number)];
  }

  std::int64_t size;
  std::int64_t first_sample;
  std::map<std::string, Array> values;
  std::map<std::string, Array> offsets;
  Microbatches<KeptRecordBatch> microbatches;
};

Array array_named(const std::map<std::string, Array>& arrays, const std::string& name,
                  const char* kind) {
  if (const auto found = arrays.find(name); found != arrays.end()) return found->second;
  std::string names;
  for (const auto& array : arrays) names += (names.empty() ? "" : ", ") + array.first;
  refuse("the batch has no {} '{}'; it has: {}", kind, name, names.empty() ? "none" : names);
}

struct PythonRecordLoader : RecordLoader {
  PythonRecordLoader(const Communicator& ranks, const Records& records,
                     const RecordLoaderOptions& options)
      : RecordLoader(ranks, records, options), columns(records.columns()) {}

  std::vector<RecordColumn> columns;
};

KeptRecordBatch next_records(const Handle<PythonRecordLoader>& self) {
  const std::optional<RecordBatch> batch = collective(self.group(), [&] { return self->next(); });
  if (!batch) throw nb::stop_iteration();
  const std::shared_ptr<const void> memory = deferred(self->keep_batch());
  KeptRecordBatch kept(*batch, self->columns, memory);
  const auto [first, count] = self->microbatches();
  kept.microbatches.first = first;
  for (std::int64_t number = first; number < first + count; ++number)
    kept.microbatches.parts.emplace_back(self->microbatch(number), self->columns, memory);
  return kept;
}

Handle<PythonRecordLoader> make_record_loader(Group& group, const Records& records,
                                              const nb::dict& given) {
  const RecordLoaderOptions loading = together(group, [&] {
    const Options options(given);
    RecordLoaderOptions read;
    options.read("global_batch", read.global_batch);
    options.read("epochs", read.epochs);
    options.read("steps", read.steps);
    options.read("seed", read.seed);
    options.read("shuffle", read.shuffle);
    options.read("shuffle_block", read.shuffle_block);
    options.read("prefetch", read.prefetch);
    options.read("microbatches", read.microbatches);
    options.read("whole_steps", read.whole_steps);
    return read;
  });
  return collective(group,
                    [&] { return Handle<PythonRecordLoader>(group, *group, records, loading); });
}

void pack_tables(Group& group, const std::vector<std::filesystem::path>& inputs,
                 const std::filesystem::path& folder, const nb::dict& given) {
  const RecordPackOptions packing = together(group, [&] {
    const Options options(given);
    RecordPackOptions read{.should_stop = [&] { return runtime().stop_requested(*group); }};
    read.columns =
        parse_columns(options.get<std::string>("columns"), options.get<std::string>("fill"));
    options.read("keep_order", read.keep_order);
    options.read("skip_bad_lines", read.skip_bad_lines);
    options.read("delimiter", read.delimiter);
    options.read("list_delimiter", read.list_delimiter);
    options.read("decimal", read.decimal);
    options.read("header", read.header);
    options.read("skip_lines", read.skip_lines);
    options.read("quotes", read.quotes);
    options.read("overwrite", read.overwrite);
    return read;
  });
  collective(group, [&] {
    for (const std::string& warning : pack_records(*group, inputs, folder, packing).warnings)
      send_message({Message::Kind::warning, warning});
  });
}

Array read_column(const Records& self, const std::string& name) {
  const auto& columns = self.columns();
  const auto found = std::find_if(columns.begin(), columns.end(),
                                  [&](const RecordColumn& column) { return column.name == name; });
  // `read` has the words for a name that is not there.
  return with_type_of(found != columns.end() ? *found : columns[0],
                      [&]<class T>(T) { return host_array(self.read<T>(name)); });
}

void bind_record_batch(nb::module_& native) {
  using Self = KeptRecordBatch;
  nb::class_<Self>(native, "RecordBatch",
                   "This rank's records of one step, valid while it is kept. Its calls are local.")
      .def("__len__", [](const Self& self) { return self.size; })
      .def(
          "__getitem__",
          [](const Self& self, const std::string& name) {
            return array_named(self.values, name, "column");
          },
          nb::arg("column"), "A value for each record; or for a list, those of all end to end.")
      .def(
          "offsets",
          [](const Self& self, const std::string& name) {
            return array_named(self.offsets, name, "list");
          },
          nb::arg("column"), "Where each record's list starts, and then the end, as int64.")
      .def_prop_ro(
          "first_sample", [](const Self& self) { return self.first_sample; },
          "The number of the first record's sample in the whole run; the others follow on.")
      .def_prop_ro(
          "microbatches", [](const Self& self) { return self.microbatches.numbers(); },
          nb::sig("def microbatches(self) -> range"), "The global numbers of this rank's.")
      .def("microbatch", &Self::microbatch, nb::arg("number"),
           "One of this rank's microbatches, as a batch of its own.");
}

}  // namespace

void bind_records(nb::module_& native) {
  using Released = nb::call_guard<nb::gil_scoped_release>;
  nb::class_<Records>(native, "Records")
      .def_static("open",
                  [](Group& group, const std::filesystem::path& folder) {
                    return collective(group, [&] { return open_records(*group, folder); });
                  })
      .def("size", &Records::size)
      .def("columns",
           [](const Records& self) {
             std::vector<std::pair<std::string, std::string>> columns;
             for (const RecordColumn& column : self.columns())
               columns.emplace_back(column.name, column.type_name());
             return columns;
           })
      .def("slice", &Records::slice)
      .def("split", &Records::split)
      .def("read", read_column, Released())
      .def(
          "read_offsets",
          [](const Records& self, const std::string& name) {
            return host_array(self.read_offsets(name));
          },
          Released());
  native.def("pack_records", pack_tables);
  native.def("record_key", record_key);
  bind_record_batch(native);
  bind_steps(nb::class_<Handle<PythonRecordLoader>>(native, "RecordLoader")
                 .def_static("make", make_record_loader)
                 .def("__next__", next_records));
}

}  // namespace weft::python
