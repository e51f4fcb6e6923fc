#include "train/sampling/sampler.hpp"

namespace weft::app {
namespace {

// Labels of random streams, far from the loader's, which are epochs.
constexpr std::uint64_t token_stream = std::uint64_t{1} << 63U;
constexpr std::uint64_t negative_stream = token_stream + 1;

/// Maps 32 random bits evenly to 0 .. count - 1.
KOKKOS_INLINE_FUNCTION std::uint32_t below(std::uint32_t bits, std::uint64_t count) {
  return static_cast<std::uint32_t>(bits * count >> 32U);
}

/// Thins out the tokens and closes the gaps. Returns the number of centres.
std::int64_t choose_centres(const Sampler::Probabilities& probabilities, const Batch& batch,
                            const Sampler::Arrays& arrays) {
  const auto count = static_cast<std::int64_t>(batch.tokens.size());
  const auto separator = static_cast<std::int64_t>(probabilities.negatives.size());
  const auto first_position = static_cast<std::uint64_t>(batch.first_sample) * block_tokens;
  const std::int64_t* const tokens = batch.tokens.data();
  const std::uint32_t* const keep = probabilities.keep.data();
  const Random random = probabilities.for_tokens;
  const auto window = static_cast<std::uint64_t>(probabilities.window);
  std::int64_t* const words = arrays.words.data();
  std::int32_t* const documents = arrays.documents.data();
  std::uint8_t* const widths = arrays.widths.data();
  std::int32_t* const first_centre = arrays.first_centre.data();

  // One scan carries two counts: centres in the low half, and ends of documents in the high half.
  constexpr std::int64_t one_end = std::int64_t{1} << 32U;
  std::int64_t totals = 0;
  Kokkos::parallel_scan(
      "weft::train::choose_centres", Range(0, count),
      KOKKOS_LAMBDA(std::int64_t at, std::int64_t & before, bool is_final) {
        const std::int64_t word = tokens[at];
        const std::uint64_t bits = random.bits(first_position + static_cast<std::uint64_t>(at));
        const bool is_kept = bits >> 32U <= keep[word] && word != separator;
        const bool ends_sample = (at + 1) % block_tokens == 0;
        const auto centre = static_cast<std::int32_t>(before & (one_end - 1));
        if (is_final && is_kept) {
          words[centre] = word;
          documents[centre] = static_cast<std::int32_t>(before >> 32U);
          widths[centre] =
              static_cast<std::uint8_t>(1 + below(static_cast<std::uint32_t>(bits), window));
        }
        if (is_final && ends_sample)
          first_centre[at / block_tokens + 1] = centre + (is_kept ? 1 : 0);
        before += (is_kept ? 1 : 0) + (word == separator || ends_sample ? one_end : 0);
      },
      totals);
  return totals % one_end;
}

/// Returns the number of contexts.
std::int64_t find_reach(const Sampler::Arrays& arrays, std::int64_t centres, int window) {
  const std::int32_t* const documents = arrays.documents.data();
  const std::uint8_t* const widths = arrays.widths.data();
  Reach* const reach = arrays.reach.data();
  std::int64_t total = 0;
  Kokkos::parallel_reduce(
      "weft::train::find_reach", Range(0, centres),
      KOKKOS_LAMBDA(std::int64_t centre, std::int64_t & contexts) {
        // Counted over the whole window: a loop that stopped at random would be mispredicted.
        int before = 0;
        int after = 0;
        for (int distance = 1; distance <= window; ++distance) {
          if (centre >= distance)
            before += documents[centre - distance] == documents[centre] ? 1 : 0;
          if (centre + distance < centres) {
            after += documents[centre + distance] == documents[centre] ? 1 : 0;
          }
        }
        const int width = widths[centre];
        reach[centre] = {static_cast<std::uint8_t>(before < width ? before : width),
                         static_cast<std::uint8_t>(after < width ? after : width)};
        contexts += reach[centre].before + reach[centre].after;
      },
      total);
  return total;
}

std::int64_t count_tiles(const Sampler::Arrays& arrays, std::int64_t samples) {
  const std::int32_t* const first_centre = arrays.first_centre.data();
  std::int32_t* const first_tile = arrays.first_tile.data();
  std::int32_t tiles = 0;
  Kokkos::parallel_scan(
      "weft::train::count_tiles", Range(0, samples),
      KOKKOS_LAMBDA(std::int64_t sample, std::int32_t & before, bool is_final) {
        before +=
            (first_centre[sample + 1] - first_centre[sample] + tile_centres - 1) / tile_centres;
        if (is_final) first_tile[sample + 1] = before;
      },
      tiles);
  return tiles;
}

void draw_negatives(const Sampler::Probabilities& probabilities, const Pairs& pairs,
                    std::int64_t first_sample, const Sampler::Arrays& arrays) {
  constexpr std::int64_t per_block = std::int64_t{tiles_per_block} * tile_negatives;
  const auto first_position = static_cast<std::uint64_t>(first_sample) * per_block;
  const Random random = probabilities.for_negatives;
  const AliasSlot* const slots = probabilities.negatives.data();
  const std::uint64_t slot_count = probabilities.negatives.size();
  const std::int32_t* const first_centre = arrays.first_centre.data();
  std::int64_t* const words = arrays.words.data();
  Tile* const tiles = arrays.tiles.data();
  Kokkos::parallel_for(
      "weft::train::draw_negatives", Range(0, pairs.samples * per_block),
      KOKKOS_LAMBDA(std::int64_t at) {
        const std::int64_t sample = at / per_block;
        const auto tile_in_sample = static_cast<std::int32_t>(at % per_block / tile_negatives);
        const std::int32_t tile = pairs.first_tile[sample] + tile_in_sample;
        if (tile >= pairs.first_tile[sample + 1]) return;

        const std::uint64_t bits = random.bits(first_position + static_cast<std::uint64_t>(at));
        const std::uint32_t slot = below(static_cast<std::uint32_t>(bits >> 32U), slot_count);
        // Masked: a host would mispredict a branch, and a GPU would put a pair on its stack.
        const std::int64_t keeps =
            static_cast<std::uint32_t>(bits) <= slots[slot].threshold ? -1 : 0;
        const std::int64_t other = slots[slot].other;
        words[pairs.first_negative(tile) + at % tile_negatives] = other + ((slot - other) & keeps);
        if (at % tile_negatives != 0) return;
        const std::int32_t first = first_centre[sample] + tile_in_sample * tile_centres;
        const std::int32_t left = first_centre[sample + 1] - first;
        tiles[tile] = {first, left < tile_centres ? left : std::int32_t{tile_centres}};
      });
}

template <class T>
Vector<T> upload(const char* label, const std::vector<T>& values) {
  auto copy = allocate<T>(label, std::ssize(values));
  Kokkos::deep_copy(copy, Kokkos::View<const T*, Kokkos::LayoutRight, Kokkos::HostSpace>(
                              values.data(), values.size()));
  return copy;
}

Sampler::Probabilities probabilities_for(std::span<const Word> vocabulary, const Recipe& recipe) {
  std::vector<std::uint32_t> keep = keep_thresholds(vocabulary, recipe.sample);
  keep.push_back(0);
  const Random random(static_cast<std::uint64_t>(recipe.seed));
  return {upload("weft::train::keep", keep),
          upload("weft::train::negatives", negative_slots(vocabulary)), random.stream(token_stream),
          random.stream(negative_stream), static_cast<int>(recipe.window)};
}

Sampler::Arrays arrays_for(std::int64_t samples) {
  const std::int64_t centres = samples * block_tokens;
  const std::int64_t tiles = samples * tiles_per_block;
  const auto bounds = static_cast<std::size_t>(samples + 1);
  return {allocate<std::int64_t>("weft::train::words", centres + tiles * tile_negatives),
          allocate<std::int32_t>("weft::train::documents", centres),
          allocate<std::uint8_t>("weft::train::widths", centres),
          allocate<Reach>("weft::train::reach", centres),
          Vector<std::int32_t>("weft::train::first_centre", bounds),
          Vector<std::int32_t>("weft::train::first_tile", bounds),
          allocate<Tile>("weft::train::tiles", tiles)};
}

}  // namespace

Sampler::Sampler(std::span<const Word> vocabulary, const Recipe& recipe, std::int64_t max_samples)
    : probabilities_(probabilities_for(vocabulary, recipe)), arrays_(arrays_for(max_samples)) {}

Pairs Sampler::draw(const Batch& batch) {
  Pairs pairs{.samples = static_cast<std::int64_t>(batch.tokens.extent(0)),
              .words = arrays_.words.data(),
              .reach = arrays_.reach.data(),
              .tile_list = arrays_.tiles.data(),
              .first_tile = arrays_.first_tile.data()};
  if (pairs.samples == 0) return pairs;
  pairs.centres = choose_centres(probabilities_, batch, arrays_);
  pairs.contexts = find_reach(arrays_, pairs.centres, probabilities_.window);
  pairs.tiles = count_tiles(arrays_, pairs.samples);
  draw_negatives(probabilities_, pairs, batch.first_sample, arrays_);
  return pairs;
}

}  // namespace weft::app
