#pragma once

#include "weft/dense/detail/tree_sum.hpp"
#include "weft/dense/sharded_optimizer.hpp"

namespace weft::detail {

/// A stretch of a parameter that this rank updates.
struct OwnedPiece : BucketPiece {
  Vector<float> masters;  ///< Empty for an f32 parameter, which is its own.
  std::vector<Vector<float>> states;
};

/// One rank's share of an optimizer's state. Its parts of the buckets are those of the TreeSum.
class OptimizerShard {
 public:
  /// All three must outlive it. Local.
  OptimizerShard(const TreeSum& tree, std::span<const Parameter> parameters,
                 std::span<UpdateRule> rules);

  [[nodiscard]] std::span<const OwnedPiece> pieces_in(std::int64_t bucket) const {
    return pieces_[static_cast<std::size_t>(bucket)];
  }

  /// Applies the rules to the tree's totals times `scale`, for the parameters that were used,
  /// and gives every rank the new values. Collective.
  void update(const std::vector<bool>& is_used, float scale);

  void describe(State& state, const std::string& name);

 private:
  /// A bucket's new values on their way to all ranks.
  struct Gathered {
    ElementType type = ElementType::f32;
    std::byte* values = nullptr;  ///< Null if they go straight to the parameters.
    std::vector<Request> requests = {};
  };

  [[nodiscard]] std::byte* values_of(const BucketPiece& piece) const;
  [[nodiscard]] float* weights_of(const OwnedPiece& piece) const;
  [[nodiscard]] ElementType type_of(const BucketPiece& piece) const;
  void update_piece(const OwnedPiece& piece, bool is_used, float scale) const;
  [[nodiscard]] Gathered start_gather(std::int64_t bucket) const;
  [[nodiscard]] Request start_gather_in_place(std::int64_t bucket, const BucketPiece& piece) const;
  void finish_gather(std::int64_t bucket, Gathered& gathered) const;

  const TreeSum& tree_;
  std::span<const Parameter> parameters_;
  std::span<UpdateRule> rules_;
  std::vector<std::vector<OwnedPiece>> pieces_;  // by bucket
  std::vector<float> steps_;  // of each parameter, in the type that PyTorch stores
  Vector<float> staged_;      // room for two buckets
};

}  // namespace weft::detail
