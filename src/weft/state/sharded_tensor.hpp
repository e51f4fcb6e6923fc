#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <vector>

#include "weft/mesh/mesh.hpp"
#include "weft/state/tensor_data.hpp"

namespace weft {

/// A rectangular part of a tensor, in global coordinates.
struct Box {
  Shape offset;
  Shape shape;

  bool operator==(const Box&) const = default;
};

/// Which copy of some values a rank holds: one number, or one for each axis that they are copied
/// along.
struct ReplicaId {
  std::vector<int> parts;

  ReplicaId() = default;
  ReplicaId(int id) : parts{id} {}  // NOLINT(google-explicit-constructor)
  ReplicaId(std::initializer_list<int> ids) : parts(ids) {}

  bool operator==(const ReplicaId&) const = default;
};

/// Whether every part is 0. The main replicas must cover a tensor exactly once. Other replicas of
/// the same boxes must hold the same values, since any of them may be the one to write.
bool is_main_replica(const ReplicaId& id);

/// Elements `begin` up to `end` of a block, in row-major order.
struct FlatRange {
  std::int64_t begin = 0;
  std::int64_t end = 0;

  bool operator==(const FlatRange&) const = default;
};

/// The block is number `index` of `count` equal ones along `axis`, which counts prepended axes.
struct RankOffset {
  int axis = 0;
  std::int64_t index = 0;
  std::int64_t count = 1;
};

/// The ranks along `mesh_axis` share out `tensor_axis`, as PyTorch's `Shard` does: equal parts,
/// rounded up, so that the last ones may be short or empty.
struct Split {
  std::string mesh_axis;
  int tensor_axis = 0;
};

struct ShardOptions {
  ReplicaId replica_id = {};

  /// Leading axes of the global tensor that the data lacks, as for a stack of layers.
  int prepended_axes = 0;

  /// Whether it may be loaded from a tensor of another size. What that lacks becomes zero.
  bool allow_shape_mismatch = false;
};

/// This rank's *block* of a global tensor, or a flat range of one. It has up to 8 axes and 2^56
/// elements. All calls are local, and throw on a description that is not valid.
struct ShardedTensor {
  TensorData data;    ///< Of `local_shape`; or with one axis, if there is a `flat_range`.
  Shape local_shape;  ///< Without the prepended axes.
  Shape global_shape;
  Shape global_offset;
  Shape axis_fragmentations;  ///< Equal blocks along each axis. Empty if they may be uneven.
  std::optional<FlatRange> flat_range;
  ShardOptions options;

  /// One of equal blocks, as in Megatron.
  static ShardedTensor from_rank_offsets(TensorData data, const std::vector<RankOffset>& offsets,
                                         ShardOptions options = {});

  /// The same where `data` is only a range of the block, as for a sharded optimizer.
  static ShardedTensor from_rank_offsets_flat(TensorData data, Shape local_shape,
                                              const std::vector<RankOffset>& offsets,
                                              FlatRange range, ShardOptions options = {});

  /// A block of any size, empty too, at any offset.
  static ShardedTensor at_offset(TensorData data, Shape global_shape, Shape global_offset,
                                 ShardOptions options = {});

  /// The block that `box_on_mesh` gives this rank. The mesh's other axes hold replicas.
  static ShardedTensor on_mesh(TensorData data, Shape global_shape, const Mesh& mesh,
                               const std::vector<Split>& splits);

  /// Checks the fields again, after they have been changed. Saving and loading do so too.
  void validate() const;

  /// What is left if *every* rank cuts its block down to `length` from `start` on `axis`, which
  /// does not count prepended axes. A flat range can be cut on axis 0 only, and may leave nothing.
  [[nodiscard]] std::vector<ShardedTensor> narrow(int axis, std::int64_t start,
                                                  std::int64_t length) const;
};

/// This rank's block. Several splits of one tensor axis nest in the order given.
Box box_on_mesh(const Shape& global_shape, const Mesh& mesh, const std::vector<Split>& splits);

}  // namespace weft
