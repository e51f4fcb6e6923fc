#include "weft/embedding/detail/storage/change_tracker.hpp"

#include <array>

namespace weft::detail {
namespace {

using Word = std::uint32_t;
constexpr std::int64_t marks_in_a_word = 32;

KOKKOS_INLINE_FUNCTION Word mark_of(std::int64_t row) {
  return Word{1} << static_cast<Word>(row) % marks_in_a_word;
}

KOKKOS_INLINE_FUNCTION int marks_in(Word word) {
  int count = 0;
  for (; word != 0; word &= word - 1) ++count;
  return count;
}

void set_marks(const Space& space, const std::int64_t* pairs, std::int64_t count, Word* words) {
  if (use_host_loops()) {  // one thread is quicker than atomics
    for (std::int64_t at = 0; at < count; ++at)
      words[static_cast<std::size_t>(pairs[2 * at]) / marks_in_a_word] |= mark_of(pairs[2 * at]);
    return;
  }
  Kokkos::parallel_for(
      "weft::table::mark_changes", Range(space, 0, count), KOKKOS_LAMBDA(std::int64_t at) {
        Kokkos::atomic_fetch_or(&words[pairs[2 * at] / marks_in_a_word], mark_of(pairs[2 * at]));
      });
}

std::int64_t count_marks(const Space& space, const Vector<Word>& marks) {
  const Word* const words = marks.data();
  std::int64_t count = 0;
  Kokkos::parallel_reduce(
      "weft::table::count_changes", Range(space, 0, std::ssize(marks)),
      KOKKOS_LAMBDA(std::int64_t at, std::int64_t & sum) { sum += marks_in(words[at]); }, count);
  return count;
}

std::vector<std::int64_t> list_marks(const Space& space, const Vector<Word>& marks,
                                     std::int64_t count) {
  const Vector<std::int64_t> listed = allocate<std::int64_t>("weft::table::changed_rows", count);
  const Word* const words = marks.data();
  std::int64_t* const rows = listed.data();
  Kokkos::parallel_scan(
      "weft::table::list_changes", Range(space, 0, std::ssize(marks)),
      KOKKOS_LAMBDA(std::int64_t at, std::int64_t & before, bool is_final) {
        for (Word word = words[at]; word != 0; word &= word - 1, ++before) {
          if (is_final) rows[before] = at * marks_in_a_word + marks_in(~word & (word - 1));
        }
      });
  std::vector<std::int64_t> on_host(static_cast<std::size_t>(count));
  copy_to_host(space, on_host.data(), rows, count);
  wait_for_kernels(space);
  return on_host;
}

}  // namespace

void ChangeTracker::mark(const Space& space, const std::int64_t* pairs, std::int64_t count) const {
  if (since_ != 0) set_marks(space, pairs, count, marks_.data());
}

void ChangeTracker::advance(const Router& router, std::uint64_t earlier, std::uint64_t now,
                            bool are_weights_held) {
  if (since_ == now) return;
  const bool has_gap = earlier == 0 || earlier != since_ || was_loaded_;
  std::int64_t own = 0;
  const std::exception_ptr failure = failure_of([&] {
    if (!has_gap) own = count_marks(router.space, marks_);
    if (since_ != 0) return;
    const std::int64_t rows = router.partition.local_size(router.groups.shards.rank());
    marks_ = allocate<Word>("weft::table::change_marks", divide_up(rows, marks_in_a_word));
  });
  std::array all{own};
  const auto [gaps, exposures] =
      router.groups.min_max({has_gap ? 1 : 0, are_weights_exposed_ ? 1 : 0}, failure, all);
  const int copies = router.groups.copies();
  knows_ = gaps.max == 0 && all[0] / copies <= router.partition.rows() / 2;
  knows_weights_ = knows_ && exposures.max == 0;
  router.groups.together([&] {
    rows_ = knows_ ? list_marks(router.space, marks_, own) : std::vector<std::int64_t>();
    Kokkos::deep_copy(router.space, marks_, 0);
  });
  since_ = now;
  was_loaded_ = false;
  are_weights_exposed_ = are_weights_held;
}

}  // namespace weft::detail
