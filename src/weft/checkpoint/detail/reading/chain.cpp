#include "weft/checkpoint/detail/reading/chain.hpp"

#include <algorithm>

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

void add_patches(std::string_view key, StoredTensor& tensor, const StoredTensor& rows,
                 const StoredTensor& values, std::size_t number) {
  const std::map<int, std::size_t> pieces = pieces_by_writer(key, tensor);
  const std::map<int, std::size_t> value_pieces = pieces_by_writer(key, values);
  const auto require = [&](bool fits) {
    if (!fits) damaged("the changed rows of '{:.200}' do not fit that tensor", key);
  };
  require(rows.facts.type == ElementType::i64 && rows.facts.shape.size() == 1 &&
          rows.boxes.size() == values.boxes.size());
  TensorFacts expected = tensor.facts;
  expected.shape[0] = rows.facts.shape[0];
  require(values.facts == expected);
  tensor.addresses.resize(tensor.boxes.size(), PieceHistory().encode());
  for (const auto& [writer, piece] : pieces_by_writer(key, rows)) {
    require(pieces.contains(writer) && value_pieces.contains(writer) &&
            values.boxes[value_pieces.at(writer)].shape[0] == rows.boxes[piece].shape[0]);
    std::string& address = tensor.addresses[pieces.at(writer)];
    PieceHistory history = PieceHistory::decode(address);
    history.patches.push_back(
        {number, rows.locations[piece], values.locations[value_pieces.at(writer)]});
    address = history.encode();
  }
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
    history.patches.push_back(
        {static_cast<std::size_t>(in.number()), take_location(in), take_location(in)});
  }
  return history;
}

std::string PieceHistory::encode() const {
  Encoder out;
  out.number(static_cast<std::int64_t>(link));
  for (const Patch& patch : patches) {
    put_location(out.number(static_cast<std::int64_t>(patch.link)), patch.rows);
    put_location(out, patch.values);
  }
  return std::move(out.bytes());
}

std::string_view patched_key(std::string_view key) {
  for (const std::string_view suffix : {changed_rows_suffix, changed_values_suffix}) {
    if (key.ends_with(suffix)) return key.substr(0, key.size() - suffix.size());
  }
  return key;
}

void apply_increment(Index& index, Index increment, std::size_t number) {
  for (auto& [key, tensor] : increment) {
    const std::string own_key(patched_key(key));
    const auto earlier = index.find(own_key);
    if (earlier == index.end()) damaged("'{:.200}' is not in the checkpoint before it", own_key);
    if (own_key == key) {
      tensor.addresses.assign(tensor.boxes.size(), PieceHistory{number}.encode());
      earlier->second = std::move(tensor);
      continue;
    }
    const auto rows = increment.find(own_key + std::string(changed_rows_suffix));
    const auto values = increment.find(own_key + std::string(changed_values_suffix));
    if (rows == increment.end() || values == increment.end() || increment.contains(own_key))
      damaged("the changed rows of '{:.200}' are not stored as a pair of tensors", own_key);
    if (key == rows->first) add_patches(own_key, earlier->second, tensor, values->second, number);
  }
}

}  // namespace weft::detail
