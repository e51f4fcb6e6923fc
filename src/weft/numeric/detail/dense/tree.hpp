#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

// The order of a sum over a step's microbatches. The sum of [a, b) is the sum of [a, c) plus the
// sum of [c, b), where c - a is the largest power of two under b - a. Stored runs rely on it.
//
// The tree is summed from left to right on a stack: push a subtree's sum, and then merge the top
// two for as long as they are the two halves of a node.
namespace weft::detail {

struct Subtree {
  std::int64_t begin;
  std::int64_t end;
};

/// Pushes the subtree that follows the stack's last, and returns how many merges that makes.
inline int push_subtree(std::vector<Subtree>& stack, Subtree next, std::int64_t microbatches) {
  int merges = 0;
  for (; !stack.empty(); stack.pop_back(), ++merges) {
    const Subtree left = stack.back();
    const std::int64_t size = left.end - left.begin;
    if (!std::has_single_bit(static_cast<std::uint64_t>(size)) || left.begin % (2 * size) != 0 ||
        next.end != std::min(left.begin + 2 * size, microbatches))
      break;
    next.begin = left.begin;
  }
  stack.push_back(next);
  return merges;
}

}  // namespace weft::detail
