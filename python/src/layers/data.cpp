#include "bindings.hpp"
#include "layers/state.hpp"
#include "weft/core/messages.hpp"
#include "weft/data/pack.hpp"
#include "weft/data/walks.hpp"

namespace weft::python {
namespace {

using Paths = std::vector<std::filesystem::path>;

Tokens open_paths(Group& group, const Paths& paths, const std::optional<std::string>& dtype,
                  std::optional<std::int64_t> padding) {
  TokensOptions options{.padding = padding};
  if (dtype) options.type = dtype_named(*dtype);
  return collective(group, [&] { return open_tokens(*group, paths, options); });
}

void pack(Group& group, const Paths& inputs, const std::filesystem::path& folder, nb::dict given) {
  const Options options(std::move(given));
  PackOptions packing{.should_stop = [&] { return runtime().stop_requested(*group); }};
  packing.tokenizer = tokenizer_named(options.get<std::string>("kind"));
  options.read("tokenizer", packing.tokenizer_file);
  options.read("separator", packing.separator);
  packing.documents = documents_named(options.get<std::string>("documents"));
  options.read("field", packing.field);
  options.read("skip_bad_lines", packing.skip_bad_lines);
  options.read("min_count", packing.min_count);
  options.read("expression", packing.expression);
  options.read("prompt_field", packing.prompt_field);
  options.read("row_length", packing.row_length);
  options.read("overwrite", packing.overwrite);
  collective(group, [&] {
    for (const std::string& warning : pack_dataset(*group, inputs, folder, packing).warnings)
      send_message({Message::Kind::warning, warning});
  });
}

void walks(Group& group, const Paths& edges, const std::filesystem::path& folder, nb::dict given) {
  const Options options(std::move(given));
  WalkOptions walking{.should_stop = [&] { return runtime().stop_requested(*group); }};
  options.read("walks", walking.walks);
  options.read("length", walking.length);
  options.read("p", walking.p);
  options.read("q", walking.q);
  options.read("seed", walking.seed);
  options.read("directed", walking.directed);
  options.read("weighted", walking.weighted);
  options.read("header", walking.header);
  options.read("comments", walking.comments);
  options.read("columns", walking.columns);
  options.read("delimiter", walking.delimiter);
  options.read("skip_lines", walking.skip_lines);
  options.read("overwrite", walking.overwrite);
  collective(group, [&] {
    for (const std::string& warning : pack_walks(*group, edges, folder, walking).warnings)
      send_message({Message::Kind::warning, warning});
  });
}

void bind_tokens(nb::module_& native) {
  using Released = nb::call_guard<nb::gil_scoped_release>;
  const auto read = [](const Tokens& self, std::int64_t first, nb::handle out) {
    const TensorData ids = import_array(out, "out", Access::write);
    if (ids.type != ElementType::i64 || !ids.strides.empty() || ids.is_on_device)
      refuse("out is not contiguous int64 on the host; give such an array");
    const nb::gil_scoped_release released;
    self.read(first, {static_cast<std::int64_t*>(ids.pointer),
                      static_cast<std::size_t>(element_count(ids.shape))});
  };
  nb::class_<Tokens>(native, "Tokens")
      .def_static("open", open_paths, nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none())
      .def("size", &Tokens::size)
      .def("slice", &Tokens::slice)
      .def("split", &Tokens::split)
      .def("separator", &Tokens::separator)
      .def("id_count", &Tokens::id_count)
      .def("row_length", &Tokens::row_length)
      .def("fingerprint", &Tokens::fingerprint, Released())
      .def("read", read)
      .def("decode", [](const Tokens& self, const std::vector<std::int64_t>& ids) {
        return to_text(self.decode(ids));
      });
  native.def("pack", pack);
  native.def("pack_walks", walks);
}

}  // namespace

void bind_data(nb::module_& native) {
  bind_tokens(native);
}

}  // namespace weft::python
