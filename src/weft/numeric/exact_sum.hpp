#pragma once

#include <span>

#include "weft/numeric/detail/exact/digits.hpp"

namespace weft {

class ExactSum;

namespace detail {
/// Carried, so that those of up to 2^28 sums may be added up as integers.
std::span<std::int64_t, exact_words> words_of(ExactSum& sum);
}  // namespace detail

/// A sum that is never rounded until it is read, so the order and grouping of its terms cannot
/// matter. It starts at zero, and can be the result of a `Kokkos::parallel_reduce`. It takes about
/// 1 KiB. All calls are local.
class ExactSum {
 public:
  WEFT_HOST_DEVICE ExactSum& operator+=(double term) {
    detail::add_digits_of(term, AddToWord{words_});
    count_terms(1);
    return *this;
  }

  /// The product is not rounded either, and can neither overflow nor underflow.
  WEFT_HOST_DEVICE void add_product(double left, double right) {
    detail::add_digits_of(left, right, AddToWord{words_});
    count_terms(1);
  }

  WEFT_HOST_DEVICE ExactSum& operator+=(const ExactSum& other) {
    for (int word = 0; word < detail::exact_words; ++word) words_[word] += other.words_[word];
    count_terms(other.uncarried_);
    return *this;
  }

  /// Kokkos before 3.7 joins through this, and orders the threads itself.
  WEFT_HOST_DEVICE void operator+=(const volatile ExactSum& other) volatile {
    const_cast<ExactSum&>(*this) += const_cast<const ExactSum&>(other);
  }

  /// The nearest `float` or `double`, with ties to even; an infinity beyond the largest. A NaN
  /// among the terms, or infinities of both signs, give NaN. A sum of exactly zero is +0. On a
  /// host.
  template <class T = double>
  [[nodiscard]] T value() const;

  /// The square root of the exact sum, rounded once in the same way.
  template <class T = double>
  [[nodiscard]] T root() const;

 private:
  friend std::span<std::int64_t, detail::exact_words> detail::words_of(ExactSum& sum);

  struct AddToWord {
    std::int64_t* words;
    WEFT_HOST_DEVICE void operator()(int word, std::int64_t value) const { words[word] += value; }
  };

  WEFT_HOST_DEVICE void count_terms(std::int64_t terms) {
    uncarried_ += terms;
    if (uncarried_ < detail::terms_between_carries) return;
    detail::carry_digits(words_);
    uncarried_ = 1;
  }

  std::int64_t words_[detail::exact_words] = {};
  std::int64_t uncarried_ = 0;  // bounds the digits, in terms
};

}  // namespace weft
