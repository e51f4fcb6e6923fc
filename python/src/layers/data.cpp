#include "bindings.hpp"
#include "layers/state.hpp"
#include "weft/core/messages.hpp"
#include "weft/data/loader.hpp"
#include "weft/data/pack.hpp"

namespace weft::python {
namespace {

using Paths = std::vector<std::filesystem::path>;
using GivenMix = std::vector<std::pair<Tokens, double>>;

Mix mix_of(const GivenMix& given) {
  Mix mix;
  for (const auto& [tokens, weight] : given) mix.push_back({tokens, weight});
  return mix;
}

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
  options.read("overwrite", packing.overwrite);
  collective(group, [&] {
    for (const std::string& warning : pack_dataset(*group, inputs, folder, packing).warnings)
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
      .def("fingerprint", &Tokens::fingerprint, Released())
      .def("read", read)
      .def("decode", [](const Tokens& self, const std::vector<std::int64_t>& ids) {
        return to_text(self.decode(ids));
      });
  native.def("pack", pack);
}

struct KeptBatch {
  std::shared_ptr<const void> memory;
  Batch whole;
  std::int64_t first_microbatch;
  std::vector<Batch> microbatches;

  [[nodiscard]] Array array_of(const Batch& batch) const {
    TensorData data(ElementType::i64, {batch.tokens.extent_int(0), batch.tokens.extent_int(1)},
                    const_cast<std::int64_t*>(batch.tokens.data()));
    data.is_on_device = !space_is_host;
    data.owner = memory;
    return {data};
  }

  [[nodiscard]] std::int64_t end() const { return first_microbatch + std::ssize(microbatches); }

  [[nodiscard]] Array microbatch(std::int64_t number) const {
    if (number < first_microbatch || number >= end()) {
      refuse(
          "the batch has no microbatch {}, but range({}, {}) on this rank; give the loader the "
          "optimizer's group and number of microbatches",
          number, first_microbatch, end());
    }
    return array_of(microbatches[static_cast<std::size_t>(number - first_microbatch)]);
  }
};

KeptBatch next_batch(const Handle<Loader>& self) {
  const std::optional<Batch> batch = collective(self.group(), [&] { return self->next(); });
  if (!batch) throw nb::stop_iteration();
  const auto [first, count] = self->microbatches();
  KeptBatch kept{deferred(self->keep_batch()), *batch, first, {}};
  for (std::int64_t number = first; number < first + count; ++number)
    kept.microbatches.push_back(self->microbatch(number));
  return kept;
}

void bind_batch(nb::module_& native) {
  nb::class_<KeptBatch>(native, "Batch",
                        "This rank's share of one step. It stays valid for as long as it is kept.")
      .def_prop_ro(
          "tokens", [](const KeptBatch& self) { return self.array_of(self.whole); },
          "Of int64, with a row for each sample. There may be none.")
      .def_prop_ro(
          "first_sample", [](const KeptBatch& self) { return self.whole.first_sample; },
          "The number of the first row's sample in the whole run; the others follow on.")
      .def_prop_ro(
          "microbatches",
          [](const KeptBatch& self) {
            return nb::handle(reinterpret_cast<PyObject*>(&PyRange_Type))(self.first_microbatch,
                                                                          self.end());
          },
          nb::sig("def microbatches(self) -> range"), "The global numbers of this rank's.")
      .def("microbatch", &KeptBatch::microbatch, nb::arg("number"),
           "The rows of one of this rank's microbatches.");
}

Handle<Loader> make_loader(Group& group, const GivenMix& mix, const nb::dict& given) {
  const LoaderOptions loading = together(group, [&] {
    const Options options(given);
    LoaderOptions read;
    options.read("block_size", read.block_size);
    options.read("overlap", read.overlap);
    options.read("global_batch", read.global_batch);
    options.read("epochs", read.epochs);
    options.read("steps", read.steps);
    options.read("seed", read.seed);
    options.read("shuffle", read.shuffle);
    options.read("shuffle_window", read.shuffle_window);
    options.read("pad_last_block", read.pad_last_block);
    options.read("prefetch", read.prefetch);
    options.read("microbatches", read.microbatches);
    return read;
  });
  return collective(group, [&] { return Handle<Loader>(group, *group, mix_of(mix), loading); });
}

Handle<Loader> make_litgpt_loader(Group& group, const GivenMix& mix, const nb::dict& given) {
  const LitGptOptions loading = together(group, [&] {
    const Options options(given);
    LitGptOptions read;
    options.read("n_chunks", read.n_chunks);
    options.read("block_size", read.block_size);
    options.read("batch_size", read.batch_size);
    options.read("workers", read.workers);
    options.read("seed", read.seed);
    options.read("shuffle", read.shuffle);
    options.read("wrap", read.wrap);
    return read;
  });
  return collective(group, [&] {
    return Handle<Loader>(group, Loader::in_litgpt_order(*group, mix_of(mix), loading));
  });
}

}  // namespace

void bind_data(nb::module_& native) {
  using Self = Handle<Loader>;
  bind_tokens(native);
  bind_batch(native);
  nb::class_<Self>(native, "Loader")
      .def_static("make", make_loader)
      .def_static("in_litgpt_order", make_litgpt_loader)
      .def(
          "__iter__", [](Self& self) -> Self& { return self; }, nb::rv_policy::none)
      .def("__next__", next_batch)
      .def("step", [](const Self& self) { return self->step(); })
      .def("total_steps", [](const Self& self) { return self->total_steps(); })
      .def("seek", [](const Self& self,
                      std::int64_t step) { collective(self.group(), [&] { self->seek(step); }); })
      .def("describe", describe<Loader>);
}

}  // namespace weft::python
