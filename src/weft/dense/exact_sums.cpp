#include "weft/dense/exact_sums.hpp"

#include <algorithm>
#include <mutex>

#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/kernels/buffers.hpp"
#include "weft/numeric/detail/exact/accumulator.hpp"
#include "weft/state/detail/strided.hpp"

namespace weft {
namespace {

detail::TermArray term_array_of(const TensorData& data) {
  if (data.type != ElementType::f32 && data.type != ElementType::f64)
    detail::bad_input("exact sum: the values are {}; give F32 or F64", name_of(data.type));
  if (const auto fault = detail::fault_in_shape(data.shape))
    detail::bad_input("exact sum: {}; give a smaller array", *fault);
  if (data.pointer == nullptr && detail::volume(data.shape) > 0)
    detail::bad_input("exact sum: the array has no data; point it at its values");
  const detail::StridedBytes bytes = strided_bytes(detail::strided_of(data), {});
  return {bytes.array, bytes.strides};
}

ExactSum sum_of_terms(const Space& space, const TensorData& left, const TensorData* right) {
  detail::Terms terms{left.type == ElementType::f64, 0, term_array_of(left)};
  terms.count = detail::volume(left.shape);
  if (right != nullptr) terms.right = term_array_of(*right);
  if (!space_is_host && !left.is_on_device) {
    detail::wait_for_kernels(space);
    return sum_on_host(terms);
  }
  // Allocating would take a device longer than most sums do, so the kernel's memory is kept.
  static detail::ExactAccumulator accumulator;
  static std::once_flag once;
  static std::mutex mutex;
  std::call_once(once, [] { Kokkos::push_finalize_hook([] { accumulator = {}; }); });
  const std::lock_guard lock(mutex);
  accumulator.add(space, terms);
  return accumulator.take(space);
}

/// Ranks agree on a failure in the same collective.
template <class Local>
ExactSum sum_over_ranks(const Communicator& comm, Local local) {
  ExactSum sum;
  const std::exception_ptr failure = detail::failure_of([&] { sum = local(); });
  std::array<std::int64_t, detail::exact_words + 1> words{};
  std::ranges::copy(detail::words_of(sum), words.begin());
  words.back() = failure ? 1 : 0;
  comm.all_reduce(std::span(words), Reduction::sum);
  if (words.back() != 0) comm.throw_if_any_failed(failure);
  std::copy_n(words.begin(), detail::exact_words, detail::words_of(sum).begin());
  return sum;
}

}  // namespace

ExactSum local_sum(const Space& space, const TensorData& values) {
  return sum_of_terms(space, values, nullptr);
}

ExactSum local_dot(const Space& space, const TensorData& left, const TensorData& right) {
  const auto text = [](const TensorData& data) {
    return fmt::format("{} {} on the {}", name_of(data.type), detail::to_string(data.shape),
                       data.is_on_device ? "device" : "host");
  };
  if (left.type != right.type || left.shape != right.shape ||
      left.is_on_device != right.is_on_device) {
    detail::bad_input("exact dot product: one array is {}, and the other {}; make them the same",
                      text(left), text(right));
  }
  return sum_of_terms(space, left, &right);
}

void all_reduce(const Communicator& comm, std::span<ExactSum> sums) {
  std::vector<std::int64_t> words;
  words.reserve(sums.size() * detail::exact_words);
  for (ExactSum& sum : sums) std::ranges::copy(detail::words_of(sum), std::back_inserter(words));
  comm.all_reduce(std::span(words), Reduction::sum);
  const std::int64_t* next = words.data();
  for (ExactSum& sum : sums) {
    std::copy_n(next, detail::exact_words, detail::words_of(sum).begin());
    next += detail::exact_words;
  }
}

double exact_sum(const Space& space, const Communicator& comm, const TensorData& values) {
  return sum_over_ranks(comm, [&] { return local_sum(space, values); }).value();
}

double exact_dot(const Space& space, const Communicator& comm, const TensorData& left,
                 const TensorData& right) {
  return sum_over_ranks(comm, [&] { return local_dot(space, left, right); }).value();
}

double exact_norm(const Space& space, const Communicator& comm, const TensorData& values) {
  return sum_over_ranks(comm, [&] { return local_dot(space, values, values); }).root();
}

}  // namespace weft
