#include "weft/reshard/detail/sorting/grouping.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "weft/reshard/detail/sorting/run_writer.hpp"

namespace weft::detail {
namespace {

constexpr int position_bits = 31;

/// One stable pass of a least-significant-digit radix sort.
struct RadixPass {
  std::int64_t count;
  std::int64_t tile_keys;
  std::int64_t digits;  // a power of two
  int shift;
  const std::int64_t* keys;
  const std::int32_t* order;  // null in the first pass, where it would be 0, 1, 2, ...
  std::int64_t* sorted_keys;
  std::int32_t* sorted_order;
  std::int32_t* histograms;  // tiles x digits

  [[nodiscard]] KOKKOS_FUNCTION std::int64_t digit_of(std::int64_t key) const {
    return static_cast<std::int64_t>(static_cast<std::uint64_t>(key) >> shift) & (digits - 1);
  }
  [[nodiscard]] KOKKOS_FUNCTION std::int64_t end_of(std::int64_t tile) const {
    return (tile + 1) * tile_keys < count ? (tile + 1) * tile_keys : count;
  }
};

void run_pass(const Space& space, const RadixPass& pass) {
  const std::int64_t tiles = divide_up(pass.count, pass.tile_keys);
  Kokkos::parallel_for(
      "weft::grouping::count", Range(space, 0, tiles), KOKKOS_LAMBDA(std::int64_t tile) {
        const RadixPass local = pass;
        std::int32_t* const histogram = local.histograms + tile * local.digits;
        for (std::int64_t digit = 0; digit < local.digits; ++digit) histogram[digit] = 0;
        const std::int64_t end = local.end_of(tile);
        for (std::int64_t at = tile * local.tile_keys; at < end; ++at) {
          ++histogram[local.digit_of(local.keys[at])];
        }
      });
  Kokkos::parallel_scan(
      "weft::grouping::offsets", Range(space, 0, tiles * pass.digits),
      KOKKOS_LAMBDA(std::int64_t index, std::int32_t & before, bool is_final) {
        std::int32_t& cell = pass.histograms[index % tiles * pass.digits + index / tiles];
        const std::int32_t keys_in_cell = cell;
        if (is_final) cell = before;
        before += keys_in_cell;
      });
  Kokkos::parallel_for(
      "weft::grouping::scatter", Range(space, 0, tiles), KOKKOS_LAMBDA(std::int64_t tile) {
        const RadixPass local = pass;  // so that the stores below cannot seem to change it
        std::int32_t* const next = local.histograms + tile * local.digits;
        const std::int64_t end = local.end_of(tile);
        for (std::int64_t at = tile * local.tile_keys; at < end; ++at) {
          const std::int64_t key = local.keys[at];
          const std::int32_t target = next[local.digit_of(key)]++;
          local.sorted_keys[target] = key;
          local.sorted_order[target] =
              local.order != nullptr ? local.order[at] : static_cast<std::int32_t>(at);
        }
      });
}

/// The same sort for one thread, with a key and its position in one word. That halves the stores,
/// and lets one sweep count the digits of all passes. The words end up in `keys`.
template <class Passes>
void sort_packed(std::int64_t count, Passes passes, int digit_bits, std::int64_t* keys,
                 std::int64_t* spare, std::int32_t* histograms) {
  const std::int64_t digits = std::int64_t{1} << digit_bits;
  std::fill_n(histograms, passes * digits, 0);
  std::int64_t* from = passes % 2 == 0 ? keys : spare;
  std::int64_t* to = passes % 2 == 0 ? spare : keys;
  for (std::int64_t at = 0; at < count; ++at) {
    const std::int64_t key = keys[at];
    for (int pass = 0; pass < passes; ++pass)
      ++histograms[pass * digits + (key >> (pass * digit_bits) & (digits - 1))];
    from[at] = key << position_bits | at;
  }
  for (int pass = 0; pass < passes; ++pass, std::swap(from, to)) {
    std::int32_t* const next = histograms + pass * digits;
    std::exclusive_scan(next, next + digits, next, 0);
    const int shift = position_bits + pass * digit_bits;
    for (std::int64_t at = 0; at < count; ++at) {
      const std::int64_t word = from[at];
      to[next[word >> shift & (digits - 1)]++] = word;
    }
  }
}

/// It has no branch to mispredict: each word overwrites its run's end.
void unpack_runs(std::int64_t count, const std::int64_t* words, std::int32_t* order,
                 std::int64_t* run_keys, std::int32_t* starts, std::int32_t* run_of) {
  std::int32_t run = -1;
  std::int64_t last_key = -1;
  starts[0] = 0;
  for (std::int32_t at = 0; at < count; ++at) {
    const std::int64_t key = words[at] >> position_bits;
    const auto position = static_cast<std::int32_t>(words[at] & INT32_MAX);
    run += static_cast<std::int32_t>(key != std::exchange(last_key, key));
    order[at] = position;
    run_of[position] = run;
    run_keys[run] = key;
    starts[run + 1] = at + 1;
  }
}

struct RunFinder {
  RunWriter writer;

  using value_type = std::int32_t;

  KOKKOS_FUNCTION void operator()(std::int64_t at, std::int32_t& run, bool is_final) const {
    if (is_final) writer.write(at, run);
    run += writer.ends_run(at) ? 1 : 0;
  }
};

void count_up(const Space& space, std::int64_t count, std::int32_t* starts, std::int32_t* order,
              std::int32_t* run_of) {
  Kokkos::parallel_for(
      "weft::grouping::count_up", Range(space, 0, count + 1), KOKKOS_LAMBDA(std::int64_t at) {
        starts[at] = static_cast<std::int32_t>(at);
        if (at < count) order[at] = run_of[at] = static_cast<std::int32_t>(at);
      });
}

/// As few passes as the shape allows, with digits of one size.
int digit_bits_for(int key_bits, SortShape shape) {
  return static_cast<int>(divide_up(key_bits, divide_up(key_bits, shape.max_digit_bits)));
}

}  // namespace

SortShape SortShape::suited_to(const Space& space, std::int64_t count) {
  if (!space_is_host) return {.tile_keys = 64, .max_digit_bits = 4};
  // Below this, one thread's packed sort is faster than passes that all threads share.
  constexpr std::int64_t min_tile_keys = 1 << 14;
  return {.tile_keys = std::max(divide_up(count, space.concurrency()), min_tile_keys),
          .max_digit_bits = count < 1 << 15 ? 10 : 11};
}

const std::int32_t* Ascending::at_least(const Space& space, std::int64_t count) {
  if (count > std::ssize(values_)) {
    values_ =
        allocate<std::int32_t>("weft::grouping::ascending",
                               std::min<std::int64_t>(count + count / 4, std::int64_t{1} << 31U));
    std::int32_t* const values = values_.data();
    Kokkos::parallel_for(
        "weft::grouping::count_up", Range(space, 0, std::ssize(values_)),
        KOKKOS_LAMBDA(std::int64_t at) { values[at] = static_cast<std::int32_t>(at); });
  }
  return values_.data();
}

std::int64_t* Grouping::prepare(std::int64_t count) {
  spare_keys_.resize(count);
  order_.resize(count);
  spare_order_.resize(count);
  starts_.resize(count + 1);
  return keys_.resize(count);
}

void Grouping::take_as_distinct_and_sorted(const Space& space) {
  std::swap(keys_, spare_keys_);
  count_up(space, size(), starts_.data(), order_.data(), spare_order_.data());
}

void Grouping::sort_bits(const Space& space, int key_bits, SortShape shape) {
  const std::int64_t count = size();
  if (count == 0) return;
  key_bits = std::max(key_bits, 1);
#ifdef KOKKOS_ENABLE_CUDA
  return sort_with_cub(space, key_bits);
#endif
  if (!use_host_loops() || count > shape.tile_keys || key_bits + position_bits >= 64)
    return sort_in_tiles(space, key_bits, shape);
  wait_for_kernels(space);
  sort_on_one_thread(key_bits, shape);
}

void Grouping::sort_on_one_thread(int key_bits, SortShape shape) {
  const int digit_bits = digit_bits_for(key_bits, shape);
  const auto passes = static_cast<int>(divide_up(key_bits, digit_bits));
  const auto sort_in = [&](auto count) {
    sort_packed(size(), count, digit_bits, keys_.data(), spare_keys_.data(),
                scratch_.resize(std::int64_t{passes} << digit_bits));
  };
  // Most tables need two, and a count that the compiler knows makes the first sweep much shorter.
  passes == 2 ? sort_in(std::integral_constant<int, 2>()) : sort_in(passes);
  unpack_runs(size(), keys_.data(), order_.data(), spare_keys_.data(), starts_.data(),
              spare_order_.data());
}

void Grouping::sort_in_tiles(const Space& space, int key_bits, SortShape shape) {
  const std::int64_t count = size();
  const int digit_bits = digit_bits_for(key_bits, shape);
  const std::int64_t digits = std::int64_t{1} << digit_bits;
  scratch_.resize(divide_up(count, shape.tile_keys) * digits);
  for (int shift = 0; shift < key_bits; shift += digit_bits) {
    run_pass(space, {count, shape.tile_keys, digits, shift, keys_.data(),
                     shift == 0 ? nullptr : order_.data(), spare_keys_.data(), spare_order_.data(),
                     scratch_.data()});
    std::swap(keys_, spare_keys_);
    std::swap(order_, spare_order_);
  }
  Kokkos::parallel_scan("weft::grouping::find_runs", Range(space, 0, count),
                        RunFinder{{count, keys_.data(), order_.data(), spare_keys_.data(),
                                   starts_.data(), spare_order_.data()}});
}

std::int64_t Grouping::count_runs(const Space& space) const {
  const Groups found = groups();
  std::int64_t runs = 0;
  Kokkos::parallel_reduce(
      "weft::grouping::count_runs", Range(space, 0, 1),
      KOKKOS_LAMBDA(std::int64_t, std::int64_t & sum) { sum += found.count(); }, runs);
  return runs;
}

}  // namespace weft::detail
