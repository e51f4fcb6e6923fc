#include "weft/reshard/detail/lists/ordered_rows.hpp"

#include <cstring>
#include <numeric>

#include "weft/core/detail/kernels/row_loops.hpp"

namespace weft::detail {
namespace {

constexpr const char* copy_label = "weft::items::copy_rows";

template <class Word>
void copy_words(const Space& space, const OrderedRows& rows, Segment which, std::byte* target) {
  const std::int64_t width = rows.row_bytes / std::int64_t{sizeof(Word)};
  auto* const words = reinterpret_cast<Word*>(target);
  for_each_piece(
      copy_label, space, 0, which.count, width, KOKKOS_LAMBDA(std::int64_t at, std::int64_t word) {
        words[at * width + word] = reinterpret_cast<const Word*>(rows[which.offset + at])[word];
      });
}

void copy_rows_on_host(const OrderedRows& rows, Segment which, std::byte* target) {
  constexpr std::int64_t ahead = 16;
  const auto bytes = static_cast<std::size_t>(rows.row_bytes);
  in_stretches(copy_label, 0, which.count, [=](std::int64_t begin, std::int64_t end) {
    for (std::int64_t at = begin; at < end; ++at) {
      if (at + ahead < end) __builtin_prefetch(rows[which.offset + at + ahead]);
      std::memcpy(target + at * rows.row_bytes, rows[which.offset + at], bytes);
    }
  });
}

}  // namespace

void copy_rows(const Space& space, const OrderedRows& rows, Segment which, std::byte* target) {
  if (use_host_loops()) return copy_rows_on_host(rows, which, target);
  const bool has_words =
      rows.row_bytes % 4 == 0 && reinterpret_cast<std::uintptr_t>(target) % 4 == 0;
  (has_words ? copy_words<std::uint32_t> : copy_words<std::byte>)(space, rows, which, target);
}

std::int64_t OrderedRowStream::slab_rows() const {
  return std::max<std::int64_t>(slab_bytes() / row_bytes_, 1);
}

std::int64_t OrderedRowStream::rounds() const {
  return std::max<std::int64_t>(divide_up(count_, slab_rows()), 1);
}

void OrderedRowStream::save(std::int64_t round, std::span<std::byte> slab) {
  if (round == 0) rows_ = open_();
  const Segment which{round * slab_rows(), std::ssize(slab) / row_bytes_};
  copy_rows(space_, rows_, which, space_is_host ? slab.data() : slab_.resize(std::ssize(slab)));
  copy_to_host(space_, slab.data(), slab_.data(), slab_.size());
  wait_for_kernels(space_);
  if (round + 1 == rounds()) slab_.release();  // a state may have hundreds of streams
}

ListBlock ListBlock::among(const Communicator& ranks) const {
  const std::vector<std::int64_t> totals = ranks.all_gather(total);
  return {before + std::reduce(totals.begin(), totals.begin() + ranks.rank()), count,
          std::reduce(totals.begin(), totals.end())};
}

ShardedTensor ListBlock::tensor(ElementType type, const Shape& shape, void* values,
                                int replica) const {
  const auto with_rows = [](std::int64_t rows, Shape rest) {
    rest.insert(rest.begin(), rows);
    return rest;
  };
  TensorData data(type, with_rows(count, shape), values);
  data.is_on_device = values != nullptr && !space_is_host;
  return ShardedTensor::at_offset(std::move(data), with_rows(total, shape),
                                  with_rows(before, Shape(shape.size())), {.replica_id = replica});
}

}  // namespace weft::detail
