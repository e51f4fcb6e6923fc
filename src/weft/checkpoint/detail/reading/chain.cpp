#include "weft/checkpoint/detail/reading/chain.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <set>

#include "weft/core/detail/encoding/checksum.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/io/output/staging.hpp"

namespace weft::detail {
namespace {

namespace fs = std::filesystem;

/// Returns the parent's path and the text of its manifest.
std::pair<fs::path, std::string> read_parent(const fs::path& child, const ParentLink& parent) {
  std::error_code is_gone;
  const fs::path place = fs::canonical(child, is_gone);
  const fs::path path = readable_path(folder_of(is_gone ? child : place) / parent.name);
  if (!path_exists(path)) {
    damaged("'{}' is an increment, and needs '{}', which is missing", child.string(),
            path.string());
  }
  std::string text = read_checkpoint_manifest(path);
  if (checksum(text) != parent.checksum) {
    damaged("'{}' is an increment, and '{}' is not the checkpoint that it was saved after",
            child.string(), path.string());
  }
  return {path, std::move(text)};
}

constexpr std::array<std::pair<std::string_view, Location Patch::*>, 4> patch_parts{
    {{changed_rows_suffix, &Patch::rows},
     {changed_values_suffix, &Patch::values},
     {removed_rows_suffix, &Patch::removed},
     {inserted_rows_suffix, &Patch::inserted}}};

void require_fit(std::string_view key, bool fits) {
  if (!fits) damaged("the changed rows of '{:.200}' do not fit that tensor", key);
}

/// Of each piece, by the rank that wrote it.
std::map<int, std::size_t> pieces_by_writer(std::string_view key, const StoredTensor& tensor) {
  std::map<int, std::size_t> pieces;
  for (std::size_t piece = 0; piece < tensor.boxes.size(); ++piece) {
    const Extents& shape = tensor.boxes[piece].shape;
    if (tensor.facts.is_object || shape.size() == 0 || volume(shape) == 0 ||
        !std::equal(shape.begin() + 1, shape.end(), tensor.facts.shape.begin() + 1) ||
        !pieces.emplace(tensor.locations[piece].file.rank, piece).second) {
      damaged("'{:.200}' is not stored as one block of rows for each rank", key);
    }
  }
  return pieces;
}

/// The patch of each piece of `tensor` that has one, without its link and first rows.
std::map<std::size_t, Patch> patches_of(const std::string& key, const StoredTensor& tensor,
                                        const Index& increment) {
  const std::map<int, std::size_t> pieces = pieces_by_writer(key, tensor);
  std::map<std::size_t, Patch> patches;
  for (const auto& [suffix, location] : patch_parts) {
    const auto part = increment.find(key + std::string(suffix));
    if (part == increment.end()) continue;
    const StoredTensor& stored = part->second;
    TensorFacts expected = location == &Patch::values
                               ? tensor.facts
                               : TensorFacts{ElementType::i64, false, Extents(1)};
    require_fit(key, expected.shape.size() > 0 && stored.facts.shape.size() > 0);
    expected.shape[0] = stored.facts.shape[0];
    require_fit(key, stored.facts == expected);
    for (const auto& [writer, piece] : pieces_by_writer(key, stored)) {
      require_fit(key, pieces.contains(writer));
      patches[pieces.at(writer)].*location = stored.locations[piece];
    }
  }
  return patches;
}

void add_patches(const std::string& key, StoredTensor& tensor, const Index& increment,
                 std::size_t number) {
  std::map<std::size_t, Patch> patches = patches_of(key, tensor, increment);
  if (patches.empty()) return;
  tensor.addresses.resize(tensor.boxes.size(), PieceHistory().encode());
  std::vector<std::size_t> in_order(tensor.boxes.size());
  std::iota(in_order.begin(), in_order.end(), 0);
  std::ranges::sort(in_order, {}, [&](std::size_t piece) { return tensor.boxes[piece].offset[0]; });
  std::int64_t rows = 0;
  for (const std::size_t piece : in_order) {
    Region& box = tensor.boxes[piece];
    if (patches.contains(piece)) {
      Patch& patch = patches.at(piece);
      patch.link = number;
      patch.earlier_first_row = box.offset[0];
      patch.first_row = rows;
      const std::int64_t row_bytes = tensor.locations[piece].bytes / box.shape[0];
      box.shape[0] += rows_listed_at(patch.inserted) - rows_listed_at(patch.removed);
      require_fit(key, box.shape[0] > 0 && patch.inserted.bytes <= patch.rows.bytes &&
                           patch.values.bytes / row_bytes == rows_listed_at(patch.rows));
      tensor.locations[piece].bytes = box.shape[0] * row_bytes;
      PieceHistory history = PieceHistory::decode(tensor.addresses[piece]);
      history.patches.push_back(patch);
      tensor.addresses[piece] = history.encode();
    }
    box.offset[0] = std::exchange(rows, rows + box.shape[0]);
  }
  tensor.facts.shape[0] = rows;
}

}  // namespace

Chain read_chain(const Communicator& ranks, const fs::path& folder) {
  Chain chain;
  do {
    std::pair<fs::path, std::string> next;
    ranks.on_first_rank([&] {
      if (chain.size() == max_links)
        damaged("'{}' is in a chain of over {} checkpoints", folder.string(), max_links);
      next = chain.empty() ? std::pair(folder, read_checkpoint_manifest(folder))
                           : read_parent(chain.back().path, *chain.back().manifest.parent);
    });
    const fs::path path = chain.empty() ? folder : fs::path(ranks.broadcast(next.first));
    const std::string text = ranks.broadcast(std::move(next.second));
    ranks.together([&] { chain.push_back({path, parse_checkpoint_manifest(path, text)}); });
  } while (chain.back().manifest.parent);
  std::ranges::reverse(chain);
  return chain;
}

PieceHistory PieceHistory::decode(std::string_view address) {
  if (address.empty()) return {};
  Decoder in(address);
  PieceHistory history{static_cast<std::size_t>(in.number())};
  while (in.has_more()) {
    Patch patch{static_cast<std::size_t>(in.number()), in.number(), in.number()};
    for (const auto& [suffix, location] : patch_parts) patch.*location = take_location(in);
    history.patches.push_back(patch);
  }
  return history;
}

std::string PieceHistory::encode() const {
  Encoder out;
  out.number(static_cast<std::int64_t>(link));
  for (const Patch& patch : patches) {
    out.number(static_cast<std::int64_t>(patch.link));
    out.number(patch.earlier_first_row).number(patch.first_row);
    for (const auto& [suffix, location] : patch_parts) put_location(out, patch.*location);
  }
  return std::move(out.bytes());
}

std::string_view patched_key(std::string_view key) {
  for (const auto& [suffix, location] : patch_parts) {
    if (key.ends_with(suffix)) return key.substr(0, key.size() - suffix.size());
  }
  return key;
}

void apply_increment(Index& index, Index increment, std::size_t number) {
  std::set<std::string> patched;
  for (auto& [key, tensor] : increment) {
    const std::string own_key(patched_key(key));
    const auto earlier = index.find(own_key);
    if (earlier == index.end()) damaged("'{:.200}' is not in the checkpoint before it", own_key);
    if (own_key == key) {
      tensor.addresses.assign(tensor.boxes.size(), PieceHistory{number}.encode());
      earlier->second = std::move(tensor);
    } else {
      require_fit(own_key, !increment.contains(own_key));
      patched.insert(own_key);
    }
  }
  for (const std::string& key : patched) add_patches(key, index.at(key), increment, number);
}

}  // namespace weft::detail
