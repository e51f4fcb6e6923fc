#pragma once

#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

namespace weft::detail::tokenizers {

/// Finds the tokens that a text starts with.
class Trie {
 public:
  [[nodiscard]] bool empty() const { return nodes_ == 0; }

  /// `value` is at least 0.
  void add(std::string_view token, std::int32_t value) {
    Edge* edge = nullptr;
    std::uint32_t node = 0;
    for (const char byte : token) {
      if (2 * std::size_t{nodes_} >= edges_.size()) grow();
      edge = &edges_[slot_of(node, byte)];
      if (edge->child == 0) *edge = {node, ++nodes_, -1, byte};
      node = edge->child;
    }
    if (edge != nullptr) edge->value = value;
  }

  /// Calls `take(length, value)` for each, the shortest first.
  template <class Take>
  void for_each_prefix(std::string_view text, Take take) const {
    std::uint32_t node = 0;
    for (std::size_t at = 0; at < text.size(); ++at) {
      const Edge& edge = edges_[slot_of(node, text[at])];
      if (edge.child == 0) return;
      if (edge.value >= 0) take(at + 1, edge.value);
      node = edge.child;
    }
  }

  struct Prefix {
    std::size_t length = 0;  ///< 0 if there is none.
    std::int32_t value = -1;
  };

  [[nodiscard]] Prefix longest_prefix(std::string_view text) const {
    Prefix longest;
    for_each_prefix(text, [&](std::size_t length, std::int32_t value) {
      longest = {length, value};
    });
    return longest;
  }

 private:
  struct Edge {
    std::uint32_t parent = 0;  // the root is node 0
    std::uint32_t child = 0;   // 0 while the slot is free
    std::int32_t value = -1;
    char byte = 0;
  };

  [[nodiscard]] std::size_t slot_of(std::uint32_t parent, char byte) const {
    const std::uint64_t key = std::uint64_t{parent} << 8U | static_cast<unsigned char>(byte);
    for (std::size_t at = key * 0x9e3779b97f4a7c15 >> 32U;; ++at) {
      at &= edges_.size() - 1;
      const Edge& edge = edges_[at];
      if (edge.child == 0 || (edge.parent == parent && edge.byte == byte)) return at;
    }
  }

  void grow() {
    const std::vector<Edge> old = std::exchange(edges_, std::vector<Edge>(2 * edges_.size()));
    for (const Edge& edge : old) {
      if (edge.child != 0) edges_[slot_of(edge.parent, edge.byte)] = edge;
    }
  }

  std::vector<Edge> edges_ = std::vector<Edge>(16);  // open addressing, at most half full
  std::uint32_t nodes_ = 0;
};

}  // namespace weft::detail::tokenizers
