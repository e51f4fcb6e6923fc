#pragma once

#include <bitset>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace weft::detail {

/// Tokens that are cut out of a text wherever they stand: the leftmost first, and of those the
/// longest.
class AddedTokens {
 public:
  struct Match {
    std::size_t start;
    std::size_t length;
    std::int32_t id;
  };

  /// `token` is not empty.
  void add(std::string_view token, std::int32_t id) {
    std::size_t node = 0;
    for (const char byte : token) {
      node = children_.try_emplace(edge(node, byte), ids_.size()).first->second;
      if (node == ids_.size()) ids_.push_back(-1);
    }
    ids_[node] = id;
    if (first_bytes_.find(token[0]) == std::string::npos) first_bytes_ += token[0];
    for (int second = 0; second < 256; ++second) {
      openings_.set(pair(token[0], token.size() > 1 ? token[1] : static_cast<char>(second)));
    }
    for (std::size_t at = 1; at < token.size(); ++at) pairs_.set(pair(token[at - 1], token[at]));
  }

  [[nodiscard]] std::optional<Match> find(std::string_view text) const {
    if (children_.empty()) return std::nullopt;
    for (std::size_t start = 0; start < text.size(); ++start) {
      if (first_bytes_.size() == 1) start = text.find(first_bytes_[0], start);
      if (start == std::string_view::npos) break;
      // By pairs, since some tokens start with a space, as most words do.
      const char second = start + 1 < text.size() ? text[start + 1] : '\0';
      if (!openings_[pair(text[start], second)]) continue;
      if (const auto match = longest_at(text, start)) return match;
    }
    return std::nullopt;
  }

  [[nodiscard]] std::optional<Match> longest_at(std::string_view text, std::size_t start) const {
    std::optional<Match> longest;
    std::size_t node = 0;
    for (std::size_t at = start; at < text.size(); ++at) {
      const auto child = children_.find(edge(node, text[at]));
      if (child == children_.end()) break;
      node = child->second;
      if (ids_[node] >= 0) longest = {start, at + 1 - start, ids_[node]};
    }
    return longest;
  }

  [[nodiscard]] bool has_pair(char first, char second) const { return pairs_[pair(first, second)]; }

 private:
  static std::size_t edge(std::size_t node, char byte) {
    return node * 256 + static_cast<unsigned char>(byte);
  }
  static std::size_t pair(char first, char second) {
    return edge(static_cast<unsigned char>(first), second);
  }

  // A trie, whose root is node 0.
  std::unordered_map<std::size_t, std::size_t> children_;
  std::vector<std::int32_t> ids_ = {-1};

  std::string first_bytes_;
  std::bitset<65536> openings_;  // the pairs of bytes that a match can start with
  std::bitset<65536> pairs_;
};

}  // namespace weft::detail
