#include "weft/dense/detail/optimizer_shard.hpp"

#include "weft/comm/collectives.hpp"
#include "weft/dense/detail/model_checks.hpp"
#include "weft/dense/detail/rule_calls.hpp"
#include "weft/numeric/detail/dense/kernels.hpp"
#include "weft/state/detail/strided.hpp"

namespace weft::detail {
namespace {

/// A parameter's count of steps is a scalar, or one for each of a stack of layers.
ShardedTensor step_tensor(const Parameter& parameter, float& steps) {
  const ShardedTensor& tensor = parameter.tensor;
  const int stacked = tensor.options.prepended_axes;
  const bool is_first_block =
      volume(tensor.local_shape) > 0 &&
      std::all_of(tensor.global_offset.begin() + stacked, tensor.global_offset.end(),
                  [](std::int64_t offset) { return offset == 0; });
  ShardOptions options{.replica_id = tensor.options.replica_id, .prepended_axes = stacked};
  options.replica_id.parts.push_back(is_first_block ? 0 : 1);
  return ShardedTensor::at_offset(
      {&steps, {}}, {tensor.global_shape.begin(), tensor.global_shape.begin() + stacked},
      {tensor.global_offset.begin(), tensor.global_offset.begin() + stacked}, options);
}

}  // namespace

OptimizerShard::OptimizerShard(const TreeSum& tree, std::span<const Parameter> parameters,
                               std::span<UpdateRule> rules)
    : tree_(tree), parameters_(parameters), rules_(rules), steps_(parameters.size()) {
  const Buckets& buckets = tree.buckets();
  const auto arrays_of = [&](const BucketPiece& piece) {
    return std::ssize(RuleCalls::state_of(rules[parameters[piece.tensor].group])) +
           (type_of(piece) == ElementType::f32 ? 0 : 1);
  };
  const auto room_for = [](const BucketPiece& piece) {
    return divide_up(piece.place.count, 16) * 16;
  };
  std::int64_t floats = 0;
  for (std::int64_t bucket = 0; bucket < buckets.count(); ++bucket) {
    std::vector<OwnedPiece>& pieces = pieces_.emplace_back();
    buckets.for_each_piece(buckets.part(bucket, tree.ranks().rank()),
                           [&](const BucketPiece& piece) {
                             pieces.push_back({piece, {}, {}});
                             floats += arrays_of(piece) * room_for(piece);
                           });
  }
  const Vector<float> memory = allocate<float>("weft::dense::optimizer_state", floats);
  Kokkos::deep_copy(tree.space(), memory, 0);
  std::int64_t taken = 0;
  for (std::vector<OwnedPiece>& pieces : pieces_) {
    for (OwnedPiece& piece : pieces) {
      for (std::int64_t array = 0; array < arrays_of(piece); ++array, taken += room_for(piece))
        piece.states.emplace_back(
            Kokkos::subview(memory, std::pair(taken, taken + piece.place.count)));
      if (type_of(piece) == ElementType::f32) continue;
      piece.masters = piece.states.back();
      piece.states.pop_back();
      copy_floats(tree.space(), type_of(piece), values_of(piece), ElementType::f32,
                  piece.masters.data(), piece.place.count);
    }
  }
  if (tree.ranks().size() > 1 && buckets.count() > 0)
    staged_ = allocate<float>("weft::dense::new_weights", 2 * buckets.bucket(0).count);
}

ElementType OptimizerShard::type_of(const BucketPiece& piece) const {
  return parameters_[piece.tensor].tensor.data.type;
}

std::byte* OptimizerShard::values_of(const BucketPiece& piece) const {
  return static_cast<std::byte*>(parameters_[piece.tensor].tensor.data.pointer) +
         piece.first * size_of(type_of(piece));
}

float* OptimizerShard::weights_of(const OwnedPiece& piece) const {
  return type_of(piece) == ElementType::f32 ? reinterpret_cast<float*>(values_of(piece))
                                            : piece.masters.data();
}

// A bucket travels while the next is updated.
void OptimizerShard::update(const std::vector<bool>& is_used, float scale) {
  for (std::size_t parameter = 0; parameter < steps_.size(); ++parameter)
    steps_[parameter] += is_used[parameter] ? 1.0F : 0.0F;
  std::optional<Gathered> before;
  const std::int64_t buckets = tree_.buckets().count();
  for (std::int64_t bucket = 0; bucket < buckets; ++bucket) {
    for (const OwnedPiece& piece : pieces_in(bucket))
      update_piece(piece, is_used[piece.tensor], scale);
    if (tree_.ranks().size() == 1) continue;
    Gathered gathered = start_gather(bucket);
    if (before) finish_gather(bucket - 1, *before);
    before = std::move(gathered);
  }
  if (before) finish_gather(buckets - 1, *before);
}

void OptimizerShard::update_piece(const OwnedPiece& piece, bool is_used, float scale) const {
  const Space& space = tree_.space();
  const std::int64_t count = piece.place.count;
  float* const weights = weights_of(piece);
  const std::byte* const values = values_of(piece);
  if (type_of(piece) != ElementType::f32) {
    apply_each(space, "weft::dense::refresh_masters",
               type_of(piece) == ElementType::bf16
                   ? Elementwise(RefreshMasters<BFloat16>{reinterpret_cast<const BFloat16*>(values),
                                                          weights})
                   : RefreshMasters<Float16>{reinterpret_cast<const Float16*>(values), weights},
               count);
  }
  if (is_used) {
    UpdateRule& rule = rules_[parameters_[piece.tensor].group];
    RuleArrays arrays{.step = {static_cast<float>(RuleCalls::rate_of(rule)),
                               static_cast<std::int64_t>(steps_[piece.tensor])},
                      .count = count,
                      .weights = weights,
                      .gradients = tree_.totals(piece.place).data(),
                      .scale = scale,
                      .state_count = 0,
                      .states = {}};
    for (const Vector<float>& state : piece.states)
      arrays.states[arrays.state_count++] = state.data();
    RuleCalls::apply(space, rule, arrays);
  }
  copy_floats(space, ElementType::f32, weights, type_of(piece), values_of(piece), count);
}

Request OptimizerShard::start_gather_in_place(std::int64_t bucket, const BucketPiece& piece) const {
  const std::int64_t width = size_of(type_of(piece));
  const auto bytes_before = [&](int rank) {
    const std::int64_t start = tree_.buckets().part(bucket, rank).offset - piece.place.offset;
    return std::clamp<std::int64_t>(start, 0, piece.place.count) * width;
  };
  const Communicator& ranks = tree_.ranks();
  const Vector<std::byte> all(values_of(piece),
                              static_cast<std::size_t>(piece.place.count * width));
  const Vector<std::byte> own =
      Kokkos::subview(all, std::pair(bytes_before(ranks.rank()), bytes_before(ranks.rank() + 1)));
  if (piece.place.count == tree_.buckets().bucket(bucket).count)
    return start_all_gather(tree_.space(), ranks, own, all);
  std::vector<std::int64_t> counts(static_cast<std::size_t>(ranks.size()));
  for (int rank = 0; rank < ranks.size(); ++rank)
    counts[static_cast<std::size_t>(rank)] = bytes_before(rank + 1) - bytes_before(rank);
  return start_all_gather(tree_.space(), ranks, own, all, counts);
}

// A host would rather make a few collectives than two more copies; a GPU would not. Otherwise the
// bucket is packed, as f32 if it has several types.
OptimizerShard::Gathered OptimizerShard::start_gather(std::int64_t bucket) const {
  const Buckets& buckets = tree_.buckets();
  const Segment whole = buckets.bucket(bucket);
  Gathered gathered;
  int pieces = 0;
  buckets.for_each_piece(whole, [&](const BucketPiece& piece) {
    const bool agrees = pieces++ == 0 || type_of(piece) == gathered.type;
    gathered.type = agrees ? type_of(piece) : ElementType::f32;
  });
  if (pieces <= (space_is_host ? 4 : 1)) {
    buckets.for_each_piece(whole, [&](const BucketPiece& piece) {
      gathered.requests.push_back(start_gather_in_place(bucket, piece));
    });
    return gathered;
  }
  gathered.values =
      reinterpret_cast<std::byte*>(staged_.data() + bucket % 2 * buckets.bucket(0).count);
  const std::int64_t width = size_of(gathered.type);
  for (const OwnedPiece& piece : pieces_in(bucket)) {
    copy_floats(tree_.space(), type_of(piece), values_of(piece), gathered.type,
                gathered.values + (piece.place.offset - whole.offset) * width, piece.place.count);
  }
  const auto bytes_at = [&](Segment place) {
    return Vector<std::byte>(gathered.values + (place.offset - whole.offset) * width,
                             static_cast<std::size_t>(place.count * width));
  };
  gathered.requests.push_back(
      start(tree_.space(), tree_.ranks(),
            call_on(Operation::all_gather, bytes_at(buckets.part(bucket, tree_.ranks().rank())),
                    bytes_at(whole)),
            staged_));
  return gathered;
}

void OptimizerShard::finish_gather(std::int64_t bucket, Gathered& gathered) const {
  for (Request& request : gathered.requests) request.wait();
  if (gathered.values == nullptr) return;
  const Buckets& buckets = tree_.buckets();
  const Segment whole = buckets.bucket(bucket);
  const Segment own = buckets.part(bucket, tree_.ranks().rank());
  const std::int64_t own_end = own.offset + own.count;
  const bool is_bulk = buckets.size() * size_of(gathered.type) > beyond_caches;
  for (const Segment others : {Segment{whole.offset, own.offset - whole.offset},
                               Segment{own_end, whole.offset + whole.count - own_end}}) {
    buckets.for_each_piece(others, [&](const BucketPiece& piece) {
      copy_floats(tree_.space(), gathered.type,
                  gathered.values + (piece.place.offset - whole.offset) * size_of(gathered.type),
                  type_of(piece), values_of(piece), piece.place.count, is_bulk);
    });
  }
}

void OptimizerShard::describe(State& state, const std::string& name) {
  const auto key_of = [&](std::size_t parameter, const std::string& array) {
    return name + ".state." + parameters_[parameter].name + '.' + array;
  };
  for (const std::vector<OwnedPiece>& pieces : pieces_) {
    for (const OwnedPiece& piece : pieces) {
      const Parameter& parameter = parameters_[piece.tensor];
      const auto add = [&](const std::string& array, const Vector<float>& values) {
        ShardedTensor tensor = parameter.tensor;
        tensor.data = values;
        tensor.flat_range = {piece.first, piece.first + piece.place.count};
        tensor.options.replica_id = is_main_block(parameter) ? 0 : 1;
        state.add(key_of(piece.tensor, array), std::move(tensor));
      };
      auto values = piece.states.begin();
      for (const std::string& array : RuleCalls::state_of(rules_[parameter.group]))
        add(array, *values++);
      if (type_of(piece) != ElementType::f32) add("fp32_param", piece.masters);
    }
  }
  for (std::size_t index = 0; index < parameters_.size(); ++index) {
    const Parameter& parameter = parameters_[index];
    if (RuleCalls::counts_steps(rules_[parameter.group]) &&
        volume(parameter.tensor.global_shape) > 0)
      state.add(key_of(index, "step"), step_tensor(parameter, steps_[index]));
  }
}

}  // namespace weft::detail
