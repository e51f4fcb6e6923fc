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

constexpr std::uint8_t separator_mark = 0xff;

using Teams = Kokkos::TeamPolicy<Space>;
using Team = Teams::member_type;

/// A kernel with a team for each sample. It thins, or lists the words where the spans say, or does
/// both with a span of full size for each sample.
struct DrawSamples {
  Sampler::Probabilities probabilities;
  const std::int64_t* tokens;
  std::int64_t first_sample;
  Sampler::Centres* all_centres;
  SampleSpan* spans;
  std::int64_t* words;
  Reach* reach;
  Pairs pairs;
  bool thins = true;
  bool lists = true;

  KOKKOS_FUNCTION void operator()(const Team& team) const {
    const int sample = team.league_rank();
    if (thins) {
      mark_tokens(team, sample);
      team.team_barrier();
      Kokkos::single(Kokkos::PerTeam(team), [&] {
        spans[sample] = {sample * block_tokens, close_gaps(all_centres[sample]),
                         sample * block_negatives};
      });
      team.team_barrier();
    }
    if (lists) list_words(team, sample);
  }

  KOKKOS_FUNCTION void mark_tokens(const Team& team, std::int64_t sample) const {
    const std::int64_t separator = probabilities.separator;
    const auto first = static_cast<std::uint64_t>(first_sample + sample) * block_tokens;
    const auto window = static_cast<std::uint64_t>(probabilities.window);
    const Random random = probabilities.for_tokens;
    const std::int64_t* const block = tokens + sample * block_tokens;
    const std::uint32_t* const keep = probabilities.keep.data();
    const auto last = static_cast<std::int64_t>(probabilities.keep.size()) - 1;
    std::uint8_t* const marks = all_centres[sample].marks;
    Kokkos::parallel_for(Kokkos::TeamThreadRange(team, int{block_tokens}), [=](int at) {
      const std::uint64_t bits = random.bits(first + static_cast<std::uint64_t>(at));
      // Masked, since a host would mispredict a branch.
      const std::uint32_t is_kept =
          bits >> 32U <= keep[block[at] < last ? block[at] : last] ? ~0U : 0;
      const std::uint32_t is_separator = block[at] == separator ? ~0U : 0;
      marks[at] = static_cast<std::uint8_t>(
          ((1 + below(static_cast<std::uint32_t>(bits), window)) & is_kept) | is_separator);
    });
  }

  /// Returns the number of centres. A token that is not kept is written too, and then written over.
  KOKKOS_FUNCTION static int close_gaps(Sampler::Centres& centres) {
    int count = 0;
    for (int at = 0, earlier = 0; at < block_tokens; ++at) {  // centres of the same document
      const int width = centres.marks[at];
      const int is_kept = static_cast<unsigned>(width - 1) < max_window ? 1 : 0;
      centres.tokens[count] = static_cast<std::uint8_t>(at);
      centres.reach[count] = {static_cast<std::uint8_t>(earlier < width ? earlier : width),
                              static_cast<std::uint8_t>(width)};
      count += is_kept;
      earlier = (earlier + is_kept) & (width == separator_mark ? 0 : -1);
    }
    // No width is 0, so only the first centre of a document has none before it.
    for (int at = count - 1, later = 0; at >= 0; --at) {
      Reach& span = centres.reach[at];
      span.after = static_cast<std::uint8_t>(later < span.after ? later : span.after);
      later = (later + 1) & (span.before == 0 ? 0 : -1);
    }
    return count;
  }

  KOKKOS_FUNCTION void list_words(const Team& team, std::int64_t sample) const {
    const SampleSpan span = spans[sample];
    const Sampler::Centres& centres = all_centres[sample];
    const int negatives = pairs.negatives_for(span.centres);
    std::int64_t* const centre_words = words + span.first_centre;
    std::int64_t* const negative_words = words + pairs.centres + span.first_negative;
    const auto each = [&](int begin, int end, const auto& work) {
      Kokkos::parallel_for(Kokkos::TeamThreadRange(team, begin, end), work);
    };
    each(0, span.centres, [&](int at) {
      centre_words[at] = tokens[sample * block_tokens + centres.tokens[at]];
      reach[span.first_centre + at] = centres.reach[at];
    });
    each(0, negatives, [&](int at) {
      negative_words[at] =
          negative_at(static_cast<std::uint64_t>((first_sample + sample) * block_negatives + at));
    });
    if (!thins) return;
    each(span.centres, block_tokens, [&](int at) { centre_words[at] = no_word; });
    each(negatives, block_negatives, [&](int at) { negative_words[at] = no_word; });
  }

  [[nodiscard]] KOKKOS_FUNCTION std::int64_t negative_at(std::uint64_t position) const {
    const std::uint64_t bits = probabilities.for_negatives.bits(position);
    // The number of strata is a power of two.
    const std::int32_t* const stratum =
        &probabilities.first_slot(position & (probabilities.first_slot.size() - 2));
    const auto slots = static_cast<std::uint64_t>(stratum[1] - stratum[0]);
    const AliasSlot slot =
        probabilities.negatives(stratum[0] + below(static_cast<std::uint32_t>(bits >> 32U), slots));
    // Masked: a host would mispredict a branch, and a GPU would put a pair on its stack.
    const std::int32_t keeps = static_cast<std::uint32_t>(bits) <= slot.threshold ? -1 : 0;
    return slot.other + ((slot.word - slot.other) & keeps);
  }
};

void launch(const DrawSamples& kernel) {
  const int threads = use_host_loops() ? 1 : team_size_for(Space());
  Kokkos::parallel_for("weft::train::draw_samples",
                       Teams(static_cast<int>(kernel.pairs.samples), threads), kernel);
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
  // Only the few most frequent words are ever dropped, so this stays in the first cache.
  while (!keep.empty() && keep.back() == UINT32_MAX) keep.pop_back();
  keep.push_back(UINT32_MAX);
  const Random random(static_cast<std::uint64_t>(recipe.seed));
  const NegativeSlots negatives = negative_slots(
      vocabulary, recipe.method == Method::skip_gram_1 ? 1 : recipe.tile_negatives());
  return {upload("weft::train::keep", keep),
          upload("weft::train::negatives", negatives.slots),
          upload("weft::train::strata", negatives.first_slot),
          std::ssize(vocabulary),
          random.stream(token_stream),
          random.stream(negative_stream),
          static_cast<int>(recipe.window)};
}

}  // namespace

Sampler::Sampler(std::span<const Word> vocabulary, const Recipe& recipe, std::int64_t max_samples)
    : probabilities_(probabilities_for(vocabulary, recipe)),
      tile_negatives_(recipe.tile_negatives()),
      centres_(allocate<Centres>("weft::train::centres", max_samples)),
      words_(allocate<std::int64_t>("weft::train::words",
                                    max_samples * (block_tokens + block_negatives))),
      reach_(allocate<Reach>("weft::train::reach", max_samples * block_tokens)),
      spans_(allocate<SampleSpan>("weft::train::spans", max_samples)),
      host_spans_(Kokkos::create_mirror_view(spans_)) {}

Pairs Sampler::draw(const Batch& batch, bool has_gaps) {
  const auto samples = static_cast<std::int64_t>(batch.tokens.extent(0));
  DrawSamples kernel{probabilities_,
                     batch.tokens.data(),
                     batch.first_sample,
                     centres_.data(),
                     spans_.data(),
                     words_.data(),
                     reach_.data(),
                     {samples, samples * block_tokens, samples * block_negatives, tile_negatives_,
                      words_.data(), reach_.data(), spans_.data()}};
  Pairs& pairs = kernel.pairs;
  if (samples == 0) return pairs;
  kernel.lists = has_gaps;
  launch(kernel);
  if (has_gaps) return pairs;

  Kokkos::deep_copy(host_spans_, spans_);
  pairs.centres = pairs.negatives = 0;
  for (SampleSpan& span : std::span(host_spans_.data(), batch.tokens.extent(0))) {
    span.first_centre = static_cast<std::int32_t>(pairs.centres);
    span.first_negative = static_cast<std::int32_t>(pairs.negatives);
    pairs.centres += span.centres;
    pairs.negatives += pairs.negatives_for(span.centres);
  }
  Kokkos::deep_copy(spans_, host_spans_);
  std::swap(kernel.thins, kernel.lists);
  launch(kernel);
  return pairs;
}

}  // namespace weft::app
