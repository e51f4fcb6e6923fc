#include "weft/data/loader.hpp"

#include "bindings.hpp"
#include "layers/loaders.hpp"

namespace weft::python {
namespace {

using GivenMix = std::vector<std::pair<Tokens, double>>;

Mix mix_of(const GivenMix& given) {
  Mix mix;
  for (const auto& [tokens, weight] : given) mix.push_back({tokens, weight});
  return mix;
}

/// Of a part of a batch, which `memory` keeps.
template <class View>
Array batch_array(const View& view, ElementType type, const std::shared_ptr<const void>& memory) {
  Shape shape{view.extent_int(0)};
  if (View::rank == 2) shape.push_back(view.extent_int(1));
  TensorData data(type, std::move(shape),
                  const_cast<typename View::non_const_value_type*>(view.data()));
  data.is_on_device = !space_is_host;
  data.owner = memory;
  return {data};
}

struct KeptTrainingBatch {
  std::shared_ptr<const void> memory;
  TrainingBatch arrays;
};

struct KeptBatch {
  std::shared_ptr<const void> memory;
  Batch whole;
  Microbatches<Batch> microbatches;
  std::vector<TrainingBatch> training = {};  // none; or the whole, and then each microbatch

  [[nodiscard]] Array array_of(const Batch& batch) const {
    return batch_array(batch.tokens, ElementType::i64, memory);
  }

  [[nodiscard]] Array microbatch(std::int64_t number) const {
    return array_of(microbatches.parts[microbatches.index_of(number)]);
  }

  [[nodiscard]] KeptTrainingBatch for_training(std::optional<std::int64_t> number) const {
    if (training.empty())
      refuse("the batch is only tokens; make its loader with for_training=True");
    return {memory, training[number ? 1 + microbatches.index_of(*number) : 0]};
  }
};

struct PythonLoader : Loader {
  explicit PythonLoader(Loader loader, bool for_training = false)
      : Loader(std::move(loader)), is_for_training(for_training) {}

  bool is_for_training;
};

KeptBatch next_batch(const Handle<PythonLoader>& self) {
  const std::optional<Batch> batch = collective(self.group(), [&] { return self->next(); });
  if (!batch) throw nb::stop_iteration();
  const auto [first, count] = self->microbatches();
  KeptBatch kept{deferred(self->keep_batch()), *batch, {first}};
  if (self->is_for_training) kept.training.push_back(self->for_training());
  for (std::int64_t number = first; number < first + count; ++number) {
    kept.microbatches.parts.push_back(self->microbatch(number));
    if (self->is_for_training) kept.training.push_back(self->for_training(number));
  }
  return kept;
}

void bind_training_batch(nb::module_& native) {
  const auto array = [](auto TrainingBatch::*member, ElementType type) {
    return [member, type](const KeptTrainingBatch& self) {
      return batch_array(self.arrays.*member, type, self.memory);
    };
  };
  nb::class_<KeptTrainingBatch>(
      native, "TrainingBatch",
      "A batch as a language model takes it. Its arrays are contiguous, and valid while kept.")
      .def_prop_ro("inputs", array(&TrainingBatch::inputs, ElementType::i64),
                   "All tokens of each row but the last, as int64.")
      .def_prop_ro("targets", array(&TrainingBatch::targets, ElementType::i64),
                   "All tokens of each row but the first, as int64.")
      .def_prop_ro("position_ids", array(&TrainingBatch::position_ids, ElementType::i64),
                   "Of each input, as int64.")
      .def_prop_ro("loss_mask", array(&TrainingBatch::loss_mask, ElementType::f32),
                   "1 where the target counts, and else 0, as float32.")
      .def_prop_ro("cu_seqlens", array(&TrainingBatch::cu_seqlens, ElementType::i32),
                   "Where each sequence starts among all inputs, and then their number, as int32.")
      .def_prop_ro(
          "max_seqlen", [](const KeptTrainingBatch& self) { return self.arrays.max_seqlen; },
          "The length of the longest sequence.");
}

void bind_batch(nb::module_& native) {
  nb::class_<KeptBatch>(
      native, "Batch",
      "This rank's share of one step, valid while it is kept. Its calls are local.")
      .def_prop_ro(
          "tokens", [](const KeptBatch& self) { return self.array_of(self.whole); },
          "Of int64, with a row for each sample. There may be none.")
      .def_prop_ro(
          "first_sample", [](const KeptBatch& self) { return self.whole.first_sample; },
          "The number of the first row's sample in the whole run; the others follow on.")
      .def_prop_ro(
          "microbatches", [](const KeptBatch& self) { return self.microbatches.numbers(); },
          nb::sig("def microbatches(self) -> range"), "The global numbers of this rank's.")
      .def("microbatch", &KeptBatch::microbatch, nb::arg("number"),
           "The rows of one of this rank's microbatches.")
      .def("for_training", &KeptBatch::for_training, nb::arg("microbatch") = nb::none(),
           "All rows, or those of one microbatch, if the loader was made with `for_training`.");
}

Handle<PythonLoader> make_loader(Group& group, const GivenMix& mix, const nb::dict& given) {
  using Stages = std::map<std::int64_t, GivenMix>;
  using Ranges = std::vector<std::pair<std::int64_t, std::int64_t>>;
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
    for (const auto& [step, later] : options.get<Stages>("stages"))
      read.stages.push_back({step, mix_of(later)});
    for (const auto& [first, count] : options.get<Ranges>("skip"))
      read.skip.push_back({first, count});
    options.read("whole_steps", read.whole_steps);
    options.read("for_training", read.for_training);
    options.read("reset_position_ids", read.reset_position_ids);
    options.read("reset_attention_mask", read.reset_attention_mask);
    options.read("eod_mask_loss", read.eod_mask_loss);
    options.read("end_token", read.end_token);
    return read;
  });
  return collective(group, [&] {
    return Handle<PythonLoader>(group, Loader(*group, mix_of(mix), loading), loading.for_training);
  });
}

Handle<PythonLoader> make_litgpt_loader(Group& group, const GivenMix& mix, const nb::dict& given) {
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
    return Handle<PythonLoader>(group, Loader::in_litgpt_order(*group, mix_of(mix), loading));
  });
}

}  // namespace

void bind_loader(nb::module_& native) {
  bind_training_batch(native);
  bind_batch(native);
  bind_steps(nb::class_<Handle<PythonLoader>>(native, "Loader")
                 .def_static("make", make_loader)
                 .def_static("in_litgpt_order", make_litgpt_loader)
                 .def("__next__", next_batch));
}

}  // namespace weft::python
