#include "weft/checkpoint/detail/validation.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/utf8.hpp"
#include "weft/state/detail/boxes.hpp"

namespace weft::detail {
namespace {

void check_key(const std::string& key) {
  if (key.empty() || key == "__metadata__" || !is_utf8(key)) {
    bad_input("state: '{}' cannot be a key; use UTF-8 text other than '__metadata__'", key);
  }
}

template <class Value>
void check_keys(const std::multimap<std::string, Value>& values) {
  for (const auto& entry : values) {
    check_key(entry.first);
    if (values.count(entry.first) > 1) {
      bad_input("state: '{}' was added twice; give each part its own name", entry.first);
    }
  }
}

std::string describe(ElementType type, const Shape& shape) {
  return fmt::format("{} {}", name_of(type), to_string(shape));
}

StoredTensor& tensor_named(CheckpointIndex& index, const std::string& key, ElementType type,
                           const Shape& shape) {
  StoredTensor& tensor = index.tensors.try_emplace(key, StoredTensor{type, shape}).first->second;
  if (tensor.type != type || tensor.shape != shape) {
    bad_input("state: tensor '{}' is described as {} and as {}; its pieces must agree", key,
              describe(tensor.type, tensor.shape), describe(type, shape));
  }
  return tensor;
}

template <class Value>
void check_same_as_first(const std::map<std::string, Value>& first,
                         const std::map<std::string, Value>& other, std::size_t rank) {
  const auto [left, right] = std::mismatch(first.begin(), first.end(), other.begin(), other.end());
  if (left == first.end() && right == other.end()) return;
  const bool left_comes_first = right == other.end() || (left != first.end() && *left < *right);
  bad_input("state: ranks 0 and {} disagree on '{}'; give it the same value on all ranks", rank,
            left_comes_first ? left->first : right->first);
}

void check_settings(const std::filesystem::path& folder, const CheckpointIndex& index,
                    const Contents& contents) {
  std::vector<std::string> differences;
  for (const auto& [key, value] : contents.settings) {
    const auto stored = index.settings.find(key);
    const std::string saved = stored == index.settings.end() ? "not set" : stored->second;
    if (stored == index.settings.end() || saved != value) {
      differences.push_back(fmt::format("{} was {}, and is now {}", key, saved, value));
    }
  }
  if (differences.empty()) return;
  bad_input(
      "cannot resume from '{}', which was saved with other data or settings: {}. Go back to the "
      "saved values, or start afresh in another folder",
      folder.string(), fmt::join(differences, "; "));
}

}  // namespace

void check_contents(const Contents& contents) {
  check_keys(contents.counters);
  check_keys(contents.settings);
  for (const auto& [key, value] : contents.settings) {
    if (!is_utf8(value)) bad_input("state: the value of setting '{}' must be UTF-8 text", key);
  }
  std::map<std::string_view, bool> is_streamed;
  for (const Piece& piece : contents.pieces) {
    check_key(piece.key);
    if (const auto fault = fault_in(piece.tensor.box, piece.tensor.global_shape)) {
      bad_input("state: tensor '{}' is described wrongly: {}", piece.key, *fault);
    }
    if (!piece.stream && piece.tensor.host_data == nullptr && volume(piece.tensor.box.shape) > 0) {
      bad_input("state: a piece of tensor '{}' has no data; point it at its values", piece.key);
    }
    const auto [earlier, is_first] = is_streamed.emplace(piece.key, piece.stream != nullptr);
    if (!is_first && (earlier->second || piece.stream)) {
      bad_input("state: '{}' was added twice; give each part its own name", piece.key);
    }
  }
}

CheckpointIndex outline_of(const Contents& contents) {
  CheckpointIndex index;
  index.settings.insert(contents.settings.begin(), contents.settings.end());
  for (const auto& [key, counter] : contents.counters) index.counters[key] = *counter;
  for (const Piece& piece : contents.pieces) {
    const ShardedTensor& tensor = piece.tensor;
    StoredTensor& stored = tensor_named(index, piece.key, tensor.type, tensor.global_shape);
    if (tensor.replica_id == 0 && volume(tensor.box.shape) > 0) {
      stored.pieces.push_back({tensor.box});
    }
  }
  return index;
}

CheckpointIndex merge_indexes(std::span<const std::string> of_ranks) {
  CheckpointIndex whole = deserialise_index(of_ranks.front());
  for (std::size_t rank = 1; rank < of_ranks.size(); ++rank) {
    CheckpointIndex part = deserialise_index(of_ranks[rank]);
    check_same_as_first(whole.settings, part.settings, rank);
    check_same_as_first(whole.counters, part.counters, rank);
    whole.files.merge(part.files);
    for (auto& [key, tensor] : part.tensors) {
      auto& pieces = tensor_named(whole, key, tensor.type, tensor.shape).pieces;
      std::ranges::move(tensor.pieces, std::back_inserter(pieces));
    }
  }
  for (const auto& [key, tensor] : whole.tensors) {
    std::vector<Box> boxes;
    boxes.reserve(tensor.pieces.size());
    for (const StoredPiece& piece : tensor.pieces) boxes.push_back(piece.box);
    if (const auto fault = fault_in_cover(boxes, tensor.shape)) {
      bad_input("state: in tensor '{}' {}; the pieces of replica 0 must cover it exactly once", key,
                *fault);
    }
  }
  return whole;
}

void check_request(const std::filesystem::path& folder, const CheckpointIndex& index,
                   const Contents& contents) {
  check_settings(folder, index, contents);
  const auto refuse_absent = [&](const std::string& key) {
    bad_input("'{}' is not in the checkpoint '{}'; leave it out of the state, or check the path",
              key, folder.string());
  };
  for (const auto& entry : contents.counters) {
    if (!index.counters.contains(entry.first)) refuse_absent(entry.first);
  }
  for (const Piece& piece : contents.pieces) {
    if (!index.tensors.contains(piece.key)) refuse_absent(piece.key);
    const StoredTensor& stored = index.tensors.at(piece.key);
    if (stored.type != piece.tensor.type || stored.shape != piece.tensor.global_shape) {
      bad_input("tensor '{}' is {} in the checkpoint '{}', but {} here; make them the same",
                piece.key, describe(stored.type, stored.shape), folder.string(),
                describe(piece.tensor.type, piece.tensor.global_shape));
    }
  }
}

}  // namespace weft::detail
