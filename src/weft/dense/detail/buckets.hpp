#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

#include "weft/comm/communicator.hpp"
#include "weft/core/detail/arithmetic.hpp"

namespace weft::detail {

/// Consecutive elements of one tensor.
struct BucketPiece {
  std::size_t tensor;
  std::int64_t first;  ///< In the tensor.
  Segment place;       ///< In the flat array.
};

/// Tensors lie end to end in one *flat array*, the last first, which is the order of a backward
/// pass. That is cut into equal *buckets*, across the ends of tensors, and each bucket into equal
/// *parts*, one for each rank. The last bucket is shorter, and padded.
class Buckets {
 public:
  Buckets(const std::vector<std::int64_t>& sizes, int ranks, std::int64_t bucket_elements)
      : ranks_(ranks), bucket_size_(padded(bucket_elements)) {
    starts_.resize(sizes.size() + 1);
    std::partial_sum(sizes.rbegin(), sizes.rend(), starts_.begin() + 1);
  }

  [[nodiscard]] std::int64_t size() const { return padded(starts_.back()); }
  [[nodiscard]] std::int64_t count() const { return divide_up(size(), bucket_size_); }

  [[nodiscard]] Segment bucket(std::int64_t index) const {
    return {index * bucket_size_, std::min(bucket_size_, size() - index * bucket_size_)};
  }

  [[nodiscard]] Segment part(std::int64_t index, int rank) const {
    const Segment whole = bucket(index);
    return {whole.offset + whole.count / ranks_ * rank, whole.count / ranks_};
  }

  [[nodiscard]] Segment place_of(std::size_t tensor) const {
    const std::size_t end = starts_.size() - 1 - tensor;
    return {starts_[end - 1], starts_[end] - starts_[end - 1]};
  }

  /// Those that hold some of the tensor.
  [[nodiscard]] Segment buckets_of(std::size_t tensor) const {
    const auto [start, elements] = place_of(tensor);
    const std::int64_t first = start / bucket_size_;
    return {first, elements == 0 ? 0 : divide_up(start + elements, bucket_size_) - first};
  }

  /// Calls `visit` for what each tensor has in a stretch of the flat array, in order.
  template <class Visit>
  void for_each_piece(Segment stretch, Visit visit) const {
    const std::int64_t end = stretch.offset + stretch.count;
    for (auto next = std::upper_bound(starts_.begin(), starts_.end(), stretch.offset);
         next != starts_.end() && next[-1] < end; ++next) {
      const std::int64_t begin = std::max(next[-1], stretch.offset);
      const std::int64_t elements = std::min(*next, end) - begin;
      if (elements == 0) continue;
      visit(BucketPiece{
          static_cast<std::size_t>(starts_.end() - next - 1), begin - next[-1], {begin, elements}});
    }
  }

 private:
  /// So that every part starts on a cache line.
  [[nodiscard]] std::int64_t padded(std::int64_t elements) const {
    return divide_up(elements, 16 * ranks_) * 16 * ranks_;
  }

  std::int64_t ranks_;
  std::int64_t bucket_size_;
  std::vector<std::int64_t> starts_;  // of the tensors from the last to the first, and the end
};

}  // namespace weft::detail
