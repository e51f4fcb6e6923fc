#include "train/model.hpp"

#include <optional>

#include "train/gradients/gradients.hpp"
#include "train/sampling/sampler.hpp"

namespace weft::app {
namespace {

// Adagrad's epsilon. This large, it keeps the first few steps of a rare word in proportion to their
// gradients, where plain Adagrad would make them all full size.
constexpr float damping = 8;

Table make_table(const Mesh& mesh, const Recipe& recipe, TableOptions options) {
  options.dim = static_cast<int>(recipe.dim);
  options.replicas = mesh["dp"];
  options.seed = static_cast<std::uint64_t>(recipe.seed);
  options.precision = Precision::by_step;
  return {mesh["ep"], options,
          RowwiseAdagrad{.rate = static_cast<float>(recipe.rate), .epsilon = damping}};
}

Vector<const std::int64_t> first_words(const Pairs& pairs, std::int64_t count) {
  return Vector<const std::int64_t>(pairs.words, static_cast<std::size_t>(count));
}

struct Workspace {
  Sampler sampler;
  Gradients gradients;
  Vector<float> stored_gradients;
  Vector<std::int64_t> loss{"weft::train::loss", 2};

  /// With no gradients stored if `target` is null.
  void compute(const Pairs& pairs, const PulledRows& input_rows, const PulledRows& output_rows,
               std::int64_t inputs, int dim, float* target) {
    Kokkos::deep_copy(loss, 0);
    gradients.compute(pairs,
                      StoredGradients{input_rows, output_rows, inputs, dim, target, loss.data()});
  }

  /// Of that call, which it waits for.
  [[nodiscard]] Loss computed_loss() const {
    const auto on_host = Kokkos::create_mirror_view_and_copy(Kokkos::HostSpace(), loss);
    return {on_host(int{loss_tally}), on_host(int{context_tally})};
  }
};

Workspace make_workspace(const Mesh& mesh, std::span<const Word> vocabulary, const Recipe& recipe) {
  const std::int64_t samples = (recipe.batch + mesh.all().size() - 1) / mesh.all().size();
  const std::int64_t stored_rows =
      recipe.method == Method::skip_gram_1 ? 2 * block_tokens + block_negatives : 0;
  std::optional<Workspace> workspace;
  mesh.all().together([&] {
    workspace.emplace(
        Workspace{{vocabulary, recipe, samples},
                  {recipe, samples},
                  allocate<float>("weft::train::gradients", samples * stored_rows * recipe.dim)});
  });
  return *workspace;
}

/// Skip-gram 2: one table of two members, and a fused step.
class FusedModel final : public Model {
 public:
  FusedModel(const Mesh& mesh, std::span<const Word> vocabulary, std::int64_t rows,
             const Recipe& recipe)
      : table_(make_table(mesh, recipe, {.members = {{"input", rows}, {"output", rows}}})),
        workspace_(make_workspace(mesh, vocabulary, recipe)),
        // A gradient is a sum of rows, whose weights add up to about this.
        bound_(static_cast<float>(2 * recipe.window * (1 + recipe.negatives))) {
    const Matrix<float> weights = table_.local_weights();
    const auto inputs =
        static_cast<std::size_t>(table_.partition().owned_before(rows, mesh["ep"].rank()));
    Kokkos::deep_copy(Kokkos::subview(weights, std::pair(inputs, weights.extent(0)), Kokkos::ALL),
                      0);
  }

  void compute_gradients(const Batch& batch, PhaseClock& clock) override {
    clock.enter(Phase::sample);
    const Pairs pairs = workspace_.sampler.draw(batch, !use_host_loops());
    clock.enter(Phase::pull);
    const StepRows rows = table_.begin_step(
        {first_words(pairs, pairs.centres), first_words(pairs, pairs.centres + pairs.negatives)},
        {.gradient_bound = bound_, .padding = no_word});
    clock.enter(Phase::gradients);
    workspace_.gradients.compute(pairs, rows);
  }

  void update(float rate, Tallies& tallies, PhaseClock& clock) override {
    clock.enter(Phase::update);
    table_.set_rate(rate);
    table_.end_step(tallies);
  }

  Loss loss_of(const Batch& batch, PhaseClock& clock) override {
    clock.enter(Phase::sample);
    const Pairs pairs = workspace_.sampler.draw(batch, false);
    clock.enter(Phase::pull);
    const Plan plan = table_.plan(
        {first_words(pairs, pairs.centres), first_words(pairs, pairs.centres + pairs.negatives)});
    const PulledRows rows = table_.lookup_in_place(plan);
    clock.enter(Phase::gradients);
    workspace_.compute(pairs, rows, {}, plan.size(), table_.dim(), nullptr);
    return workspace_.computed_loss();
  }

  Matrix<const float> vectors_of(const Ids& words) override {
    return table_.lookup(looked_up_.emplace(table_.plan({words, Vector<std::int64_t>()})));
  }

  void describe(State& state, const std::string& name) override { state.add(name, table_); }

 private:
  Table table_;
  Workspace workspace_;
  float bound_;
  std::optional<Plan> looked_up_;
};

/// Skip-gram 1, for stored runs: two tables, each of which measures its gradients.
class TwoTableModel final : public Model {
 public:
  TwoTableModel(const Mesh& mesh, std::span<const Word> vocabulary, std::int64_t rows,
                const Recipe& recipe)
      : ranks_(mesh.all()),
        input_(make_table(mesh, recipe, {.rows = rows})),
        output_(make_table(mesh, recipe, {.rows = rows, .initial_range = 0.0F})),
        workspace_(make_workspace(mesh, vocabulary, recipe)) {}

  void compute_gradients(const Batch& batch, PhaseClock& clock) override {
    clock.enter(Phase::sample);
    const Pairs pairs = workspace_.sampler.draw(batch, false);
    clock.enter(Phase::plan);
    centres_ = input_.plan(first_words(pairs, pairs.centres));
    partners_ = output_.plan(first_words(pairs, pairs.centres + pairs.negatives));
    clock.enter(Phase::pull);
    // In statements of their own: as arguments, these collectives would have no fixed order.
    const PulledRows input_rows = input_.lookup_in_place(*centres_);
    const PulledRows output_rows = output_.lookup_in_place(*partners_);
    clock.enter(Phase::gradients);
    workspace_.compute(pairs, input_rows, output_rows, pairs.centres, input_.dim(),
                       workspace_.stored_gradients.data());
  }

  Loss loss_of(const Batch& batch, PhaseClock& clock) override {
    compute_gradients(batch, clock);
    return workspace_.computed_loss();
  }

  void update(float rate, Tallies& tallies, PhaseClock& clock) override {
    clock.enter(Phase::update);
    const float* gradients = workspace_.stored_gradients.data();
    for (const auto& [table, plan] : {std::tie(input_, centres_), std::tie(output_, partners_)}) {
      const Matrix<const float> rows(gradients, static_cast<std::size_t>(plan->size()),
                                     static_cast<std::size_t>(table.dim()));
      gradients += rows.size();
      table.set_rate(rate);
      table.update(*plan, rows);
      plan.reset();
    }
    clock.enter(Phase::agree);
    const Loss loss = workspace_.computed_loss();
    tallies[loss_tally] += loss.units;
    tallies[context_tally] += loss.contexts;
    ranks_.all_reduce(std::span(tallies), Reduction::sum);
  }

  Matrix<const float> vectors_of(const Ids& words) override {
    return input_.lookup(centres_.emplace(input_.plan(words)));
  }

  void describe(State& state, const std::string& name) override {
    state.add(name + ".input", input_);
    state.add(name + ".output", output_);
  }

 private:
  Communicator ranks_;
  Table input_;
  Table output_;
  Workspace workspace_;
  std::optional<Plan> centres_;
  std::optional<Plan> partners_;
};

}  // namespace

std::unique_ptr<Model> Model::make(const Mesh& mesh, std::span<const Word> vocabulary,
                                   std::int64_t rows, const Recipe& recipe) {
  if (recipe.method == Method::skip_gram_1)
    return std::make_unique<TwoTableModel>(mesh, vocabulary, rows, recipe);
  return std::make_unique<FusedModel>(mesh, vocabulary, rows, recipe);
}

}  // namespace weft::app
