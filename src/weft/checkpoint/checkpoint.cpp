#include "weft/checkpoint/checkpoint.hpp"

#include <optional>

#include "weft/checkpoint/detail/box_reader.hpp"
#include "weft/checkpoint/detail/shard_writer.hpp"
#include "weft/checkpoint/detail/slabs.hpp"
#include "weft/checkpoint/detail/validation.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/staging.hpp"

namespace weft {
namespace {

namespace fs = std::filesystem;
using detail::CheckpointIndex;

/// Collective. The result is on rank 0 only.
CheckpointIndex merge_on_first_rank(const Communicator& ranks, const CheckpointIndex& mine) {
  const std::vector<std::string> all = ranks.gather(detail::serialise(mine));
  CheckpointIndex whole;
  ranks.on_first_rank([&] { whole = detail::merge_indexes(all); });
  return whole;
}

void load_piece(const detail::Piece& piece, detail::BoxReader& reader,
                detail::DeferredFailure& failure) {
  if (!piece.stream) {
    auto* const target = static_cast<std::byte*>(piece.tensor.host_data);
    failure.attempt([&] { reader.read(piece.key, piece.tensor.box, target); });
    return;
  }
  std::vector<std::byte> slab;
  for (std::int64_t round = 0; round < piece.stream->rounds(); ++round) {
    const Box box = detail::slab_of(piece, round);
    slab.resize(detail::bytes_in(box, piece.tensor.type));
    failure.attempt([&] { reader.read(piece.key, box, slab.data()); });
    piece.stream->load(round, slab);
  }
}

}  // namespace

void save_checkpoint(const Communicator& ranks, const fs::path& folder, const State& state) {
  const detail::Contents& contents = state.contents();
  CheckpointIndex outline;
  ranks.together([&] {
    detail::check_contents(contents);
    outline = detail::outline_of(contents);
  });
  merge_on_first_rank(ranks, outline);

  std::optional<detail::StagedDirectory> staged;
  ranks.on_first_rank([&] {
    detail::require_replaceable(folder);
    staged.emplace(folder);
  });
  const fs::path partial = ranks.broadcast(staged ? staged->path().string() : "");
  const CheckpointIndex index =
      merge_on_first_rank(ranks, detail::write_shards(ranks, partial, contents));
  ranks.on_first_rank([&] {
    detail::write_index(partial, index);
    staged->commit();
  });
}

void load_checkpoint(const Communicator& ranks, const fs::path& folder, State& state) {
  const detail::Contents& contents = state.contents();
  std::string serialised;
  ranks.on_first_rank([&] {
    if (!detail::path_exists(folder)) detail::recover(folder);
    if (!detail::path_exists(folder)) {
      detail::bad_input("the checkpoint '{}' does not exist; check the path", folder.string());
    }
    serialised = detail::serialise(detail::read_index(folder));
  });
  serialised = ranks.broadcast(std::move(serialised));

  CheckpointIndex index;
  ranks.together([&] {
    index = detail::deserialise_index(serialised);
    detail::check_contents(contents);
    detail::check_request(folder, index, contents);
  });

  detail::BoxReader reader(folder, index);
  detail::DeferredFailure failure;
  for (const detail::Piece& piece : contents.pieces) load_piece(piece, reader, failure);
  ranks.throw_if_any_failed(failure.get());
  for (const auto& [key, counter] : contents.counters) *counter = index.counters.at(key);
}

}  // namespace weft
