#include "train/model.hpp"

#include <optional>

#include "common/command.hpp"

namespace weft::app {
namespace {

// Adagrad's epsilon. This large, it keeps the first few steps of a rare word in proportion to their
// gradients, where plain Adagrad would make them all full size.
constexpr float damping = 8;

Table make_table(const Mesh& mesh, std::int64_t words, const Recipe& recipe,
                 std::optional<float> initial_range) {
  return {mesh["ep"],
          {.rows = words,
           .dim = static_cast<int>(recipe.dim),
           .replicas = mesh["dp"],
           .initial_range = initial_range,
           .seed = static_cast<std::uint64_t>(recipe.seed),
           .precision = Precision::by_step},
          RowwiseAdagrad{.rate = static_cast<float>(recipe.rate), .epsilon = damping}};
}

}  // namespace

Model::Model(const Mesh& mesh, std::span<const Word> vocabulary, const Recipe& recipe)
    : input_(make_table(mesh, std::ssize(vocabulary), recipe, std::nullopt)),
      output_(make_table(mesh, std::ssize(vocabulary), recipe, 0.0F)),
      workspace_(make_workspace(mesh, vocabulary, recipe)) {}

Model::Workspace Model::make_workspace(const Mesh& mesh, std::span<const Word> vocabulary,
                                       const Recipe& recipe) {
  const std::int64_t max_samples = (recipe.batch + mesh.all().size() - 1) / mesh.all().size();
  std::optional<Workspace> workspace;
  mesh.all().together([&] {
    try {
      workspace.emplace(Workspace{{vocabulary, recipe, max_samples}, {recipe, max_samples}});
    } catch (const std::exception&) {
      bad_input(
          "no memory for a step of {} blocks a rank at --dim {}; lower --batch, or use more nodes",
          max_samples, recipe.dim);
    }
  });
  return *workspace;
}

Loss Model::train_on(const Batch& batch, float rate, PhaseClock& clock) {
  clock.enter(Phase::sample);
  const Pairs pairs = workspace_.sampler.draw(batch);
  const auto first_words = [&](std::int64_t count) {
    return Vector<const std::int64_t>(pairs.words, static_cast<std::size_t>(count));
  };
  clock.enter(Phase::plan);
  const Plan centres = input_.plan(first_words(pairs.centres));
  const Plan partners = output_.plan(first_words(pairs.word_count()));
  clock.enter(Phase::pull);
  // In statements of their own: as arguments, these collectives would have no fixed order.
  const PulledRows input_rows = input_.lookup_in_place(centres);
  const PulledRows output_rows = output_.lookup_in_place(partners);

  clock.enter(Phase::gradients);
  const Gradients::Result gradients = workspace_.gradients.compute(pairs, input_rows, output_rows);
  clock.enter(Phase::update);
  input_.set_rate(rate);
  output_.set_rate(rate);
  input_.update(centres, gradients.input);
  output_.update(partners, gradients.output);
  return gradients.loss;
}

void Model::describe(State& state, const std::string& name) {
  state.add(name + ".input", input_);
  state.add(name + ".output", output_);
}

}  // namespace weft::app
