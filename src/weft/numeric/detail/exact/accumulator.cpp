#include "weft/numeric/detail/exact/accumulator.hpp"

#include "weft/core/detail/kernels/row_loops.hpp"

namespace weft::detail {
namespace {

constexpr const char* exact_label = "weft::exact_sum";

/// Few enough that the words which the kernel adds to still have room for another sum.
constexpr std::int64_t terms_in_a_launch = terms_between_carries / 8;

struct AddAtomically {
  std::int64_t* words;

  KOKKOS_INLINE_FUNCTION void operator()(int word, std::int64_t value) const {
    if (value != 0) Kokkos::atomic_add(words + word, value);
  }
};

/// A thread's exact sum, as a few doubles that stay in registers. Each addition passes its rounding
/// error on to the next, and what is left after the last goes to the digits of the team.
class Expansion {
 public:
  KOKKOS_INLINE_FUNCTION explicit Expansion(AddAtomically to_digits) : to_digits_(to_digits) {}

  KOKKOS_INLINE_FUNCTION void add(double term) {
    if (fabs(term) < largest) {
      for (double& part : parts_) {
        const double sum = part + term;
        const double taken = sum - part;
        term = (part - (sum - taken)) + (term - taken);
        part = sum;
      }
    }
    if (term != 0) add_digits_of(term, to_digits_);
  }

  KOKKOS_INLINE_FUNCTION void add_product(double left, double right) {
    const double product = left * right;
    static_assert(least_splittable_product == -968);
    if (fabs(product) >= 0x1p-968 && fabs(product) < largest) {
      add(product);
      add(fma(left, right, -product));
    } else {
      add_digits_of(left, right, to_digits_);
    }
  }

  KOKKOS_INLINE_FUNCTION void finish() const {
    for (const double part : parts_) add_digits_of(part, to_digits_);
  }

 private:
  static constexpr double largest = 0x1p960;  // so that no part overflows

  AddAtomically to_digits_;
  double parts_[4] = {};
};

template <class T>
void launch_exact_sum(const Space& space, const Terms& terms, std::int64_t begin, std::int64_t end,
                      std::int64_t* words) {
  constexpr int terms_for_a_thread = 32;
  const int team_size = team_size_for(space);
  const std::int64_t teams =
      std::min(divide_up(end - begin, std::int64_t{team_size} * terms_for_a_thread),
               divide_up(space.concurrency(), team_size));
  Teams policy(space, static_cast<int>(teams), team_size);
  reserve_scratch<std::int64_t>(policy, exact_words);
  Kokkos::parallel_for(
      exact_label, policy, KOKKOS_LAMBDA(const Team& team) {
        std::int64_t* const shared =
            TeamScratch<std::int64_t>(team.team_scratch(0), int{exact_words}).data();
        const auto each_word = Kokkos::TeamThreadRange(team, int{exact_words});
        Kokkos::parallel_for(each_word, [&](int word) { shared[word] = 0; });
        team.team_barrier();
        Expansion own({shared});
        for (std::int64_t at =
                 begin + std::int64_t{team.league_rank()} * team_size + team.team_rank();
             at < end; at += teams * team_size) {
          const auto left = static_cast<double>(terms.left.at<T>(at));
          if (!terms.are_products()) {
            own.add(left);
          } else if (sizeof(T) == sizeof(float)) {
            own.add(left * terms.right.at<T>(at));
          } else {
            own.add_product(left, terms.right.at<T>(at));
          }
        }
        own.finish();
        team.team_barrier();
        Kokkos::parallel_for(each_word,
                             [&](int word) { AddAtomically{words}(word, shared[word]); });
      });
}

}  // namespace

ExactSum sum_on_host(const Terms& terms) {
  const std::int64_t threads = Kokkos::DefaultHostExecutionSpace().concurrency();
  ExactSum sum;
  Kokkos::parallel_reduce(
      exact_label, HostRange(0, threads).set_chunk_size(1),
      [=](std::int64_t part, ExactSum& so_far) {
        simd::add_terms(terms, slice_start(terms.count, part, threads),
                        slice_start(terms.count, part + 1, threads), so_far);
      },
      sum);
  return sum;
}

void ExactAccumulator::add(const Space& space, const Terms& terms) {
  if (use_host_loops()) {
    sum_ += sum_on_host(terms);
    return;
  }
  if (words_.size() == 0) words_ = allocate<std::int64_t>(exact_label, exact_words);
  for (std::int64_t begin = 0; begin < terms.count;) {
    if (terms_in_words_ == 0) Kokkos::deep_copy(space, words_, 0);
    const std::int64_t end = std::min(terms.count, begin + terms_in_a_launch - terms_in_words_);
    if (terms.are_doubles) {
      launch_exact_sum<double>(space, terms, begin, end, words_.data());
    } else {
      launch_exact_sum<float>(space, terms, begin, end, words_.data());
    }
    terms_in_words_ += end - begin;
    if (terms_in_words_ == terms_in_a_launch) collect_from_kernels(space);
    begin = end;
  }
}

ExactSum ExactAccumulator::take(const Space& space) {
  if (terms_in_words_ > 0) collect_from_kernels(space);
  return std::exchange(sum_, {});
}

void ExactAccumulator::collect_from_kernels(const Space& space) {
  ExactSum part;
  copy_to_host(space, words_of(part).data(), words_.data(), exact_words);

  sum_ += part;
  terms_in_words_ = 0;
}

}  // namespace weft::detail
