#pragma once

#include <span>
#include <string>

#include "train/gradients/gradients.hpp"
#include "train/report/phases.hpp"
#include "train/sampling/sampler.hpp"
#include "weft/embedding/table.hpp"
#include "weft/mesh/mesh.hpp"

namespace weft::app {

/// The two tables of skip-gram, sharded on the axis "ep" and replicated on "dp". Every call but
/// `describe` is collective over the mesh.
class Model {
 public:
  Model(const Mesh& mesh, std::span<const Word> vocabulary, const Recipe& recipe);

  /// Takes one step, and returns the loss of this rank's samples before it.
  Loss train_on(const Batch& batch, float rate, PhaseClock& clock);

  /// The result.
  [[nodiscard]] Table& input() { return input_; }

  void describe(State& state, const std::string& name);

 private:
  struct Workspace {
    Sampler sampler;
    Gradients gradients;
  };

  static Workspace make_workspace(const Mesh& mesh, std::span<const Word> vocabulary,
                                  const Recipe& recipe);

  Table input_;
  Table output_;
  Workspace workspace_;
};

}  // namespace weft::app
