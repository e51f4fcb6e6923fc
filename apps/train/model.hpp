#pragma once

#include <memory>
#include <span>
#include <string>

#include "train/pairs.hpp"
#include "train/report/phases.hpp"
#include "weft/data/loader.hpp"
#include "weft/embedding/table.hpp"
#include "weft/mesh/mesh.hpp"

namespace weft::app {

/// The input and output rows of skip-gram, sharded on the axis "ep" and replicated on "dp". Every
/// call but `describe` is collective over the mesh.
class Model {
 public:
  /// For the recipe's method. Rows beyond the vocabulary are never trained.
  static std::unique_ptr<Model> make(const Mesh& mesh, std::span<const Word> vocabulary,
                                     std::int64_t rows, const Recipe& recipe);

  Model() = default;
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;
  virtual ~Model() = default;

  /// The first half of a step.
  virtual void compute_gradients(const Batch& batch, PhaseClock& clock) = 0;

  /// The second. It adds the loss to `tallies`, and sums them over the ranks.
  virtual void update(float rate, Tallies& tallies, PhaseClock& clock) = 0;

  /// This rank's loss on a batch, with no change to the model.
  virtual Loss loss_of(const Batch& batch, PhaseClock& clock) = 0;

  /// The input rows of these words, which are the result. Valid until the next call.
  virtual Matrix<const float> vectors_of(const Ids& words) = 0;

  virtual void describe(State& state, const std::string& name) = 0;
};

}  // namespace weft::app
