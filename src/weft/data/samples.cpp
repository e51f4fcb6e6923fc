#include "weft/data/samples.hpp"

#include <array>

#include "weft/core/detail/arithmetic.hpp"
#include "weft/data/detail/order/block_order.hpp"
#include "weft/data/detail/order/mixer.hpp"
#include "weft/data/detail/reading/mapped_tokens.hpp"

namespace weft {
namespace {

void check_options(const SampleOptions& options) {
  if (options.block_size < 1 || options.block_size > INT32_MAX) {
    detail::bad_input("block_size is {}; use 1 to 2^31 - 1", options.block_size);
  }
  if (options.overlap < 0 || options.overlap >= options.block_size) {
    detail::bad_input("overlap is {}; use 0 to {}, which is one less than block_size",
                      options.overlap, options.block_size - 1);
  }
  if (options.shuffle_window < 0) {
    detail::bad_input("shuffle_window is {}; use 0 or more", options.shuffle_window);
  }
}

std::int64_t count_blocks(const Tokens& tokens, const SampleOptions& options) {
  const std::string& name = detail::range_of(tokens).catalogue->name;
  if (options.pad_last_block && !tokens.separator()) {
    detail::bad_input("{} has no separator to pad its last block with; unset pad_last_block", name);
  }
  const std::int64_t stride = options.block_size - options.overlap;
  const std::int64_t fresh = std::max<std::int64_t>(tokens.size() - options.overlap, 0);
  const std::int64_t blocks =
      options.pad_last_block ? detail::divide_up(fresh, stride) : fresh / stride;
  if (blocks == 0) {
    detail::bad_input("{} has {} tokens, less than one block of {}; lower block_size", name,
                      tokens.size(), options.block_size);
  }
  return blocks;
}

}  // namespace

struct Samples::Impl {
  struct Source {
    detail::TokenRange range;
    detail::MappedTokens mapped;
    Random random;
    std::int64_t blocks;
    detail::BlockOrder order;
  };

  SampleOptions options;
  detail::Mixer mixer;
  std::vector<Source> sources = {};
  std::int64_t epoch_size = 0;

  /// For up to `most_shuffled` samples.
  void locate(std::int64_t first, std::span<Place> places) const {
    if (first < 0) detail::bad_input("there is no sample {}; they count from 0", first);
    std::array<detail::Shuffled, detail::most_shuffled> given;
    for (std::size_t at = 0; at < places.size(); ++at) {
      const auto [index, number] = mixer.draw(first + static_cast<std::int64_t>(at));
      const Source& source = sources[index];
      places[at] = {index, number / source.blocks};
      given[at] = {source.random.stream(static_cast<std::uint64_t>(places[at].epoch)),
                   number % source.blocks};
    }
    if (options.shuffle) shuffle(places, given);
    for (std::size_t at = 0; at < places.size(); ++at) {
      places[at].position = given[at].index * (options.block_size - options.overlap);
    }
  }

  void shuffle(std::span<const Place> places, std::span<detail::Shuffled> given) const {
    const auto order = [&](std::size_t at) -> auto& {
      return sources[places[at].source].order;
    };
    std::array<detail::Shuffled, detail::most_shuffled> blocks;
    std::array<detail::Shuffled, detail::most_shuffled> runs;
    const std::size_t count = places.size();
    for (std::size_t at = 0; at < count; ++at) {
      blocks[at] = order(at).choose_block(given[at].random, given[at].index);
    }
    detail::permute(std::span(blocks).first(count));
    for (std::size_t at = 0; at < count; ++at) {
      runs[at] = order(at).choose_run(given[at].random, given[at].index, blocks[at].index);
    }
    detail::permute(std::span(runs).first(count));
    for (std::size_t at = 0; at < count; ++at) {
      given[at].index = order(at).join(given[at].random, blocks[at].index, runs[at].index);
    }
  }

  void read(const Place& place, std::span<std::int64_t> ids, const std::byte* upcoming) {
    Source& source = sources[place.source];
    const auto length =
        std::min(ids.size(), static_cast<std::size_t>(source.range.count - place.position));
    source.mapped.read(source.range.first + place.position, ids.first(length), upcoming);
    std::ranges::fill(ids.subspan(length), source.range.catalogue->separator.value_or(0));
  }
};

Samples::Samples(const Tokens& tokens, const SampleOptions& options)
    : Samples(Mix{{tokens}}, options) {}

Samples::Samples(const Mix& mix, const SampleOptions& options)
    : impl_(std::make_unique<Impl>(Impl{options, detail::Mixer(detail::checked_weights(mix))})) {
  check_options(options);
  const std::int64_t run = options.shuffle_window / detail::BlockOrder::runs_in_window /
                           (options.block_size - options.overlap);
  const Random random(options.seed);
  impl_->sources.reserve(mix.size());
  for (std::size_t index = 0; index < mix.size(); ++index) {
    const Tokens& tokens = mix[index].tokens;
    const detail::TokenRange& range = detail::range_of(tokens);
    const std::int64_t blocks = impl_->mixer.weight(index) > 0 ? count_blocks(tokens, options) : 0;
    // Epochs label their streams upwards from 0, and the sources after the first downwards.
    impl_->sources.push_back({range, detail::MappedTokens(range.catalogue),
                              index == 0 ? random : random.stream(0 - index), blocks,
                              detail::BlockOrder(blocks, run)});
    impl_->epoch_size += blocks;
  }
}

Samples::Samples(Samples&&) noexcept = default;
Samples& Samples::operator=(Samples&&) noexcept = default;
Samples::~Samples() = default;

std::int64_t Samples::epoch_size() const {
  return impl_->epoch_size;
}

Samples::Place Samples::locate(std::int64_t sample) const {
  Place place;
  impl_->locate(sample, {&place, 1});
  return place;
}

void Samples::read(std::int64_t first, std::span<std::int64_t> rows) {
  const auto block_size = static_cast<std::size_t>(impl_->options.block_size);
  if (rows.size() % block_size != 0 || first > INT64_MAX - std::ssize(rows)) {
    detail::bad_input("cannot read {} tokens from sample {} on; give room for whole blocks of {}",
                      rows.size(), first, block_size);
  }
  // With one place more than rows, so that each copy can fetch the memory of the next.
  std::array<Place, detail::most_shuffled> places;
  std::array<const std::byte*, detail::most_shuffled> addresses{};
  while (!rows.empty()) {
    const std::size_t count = std::min(rows.size() / block_size, places.size() - 1);
    impl_->locate(first, std::span(places).first(count + 1));
    for (std::size_t row = 1; row <= count; ++row) {
      const Impl::Source& source = impl_->sources[places[row].source];
      addresses[row] = source.mapped.address_hint(source.range.first + places[row].position);
    }
    for (std::size_t row = 0; row < count; ++row, ++first, rows = rows.subspan(block_size)) {
      impl_->read(places[row], rows.first(block_size), addresses[row + 1]);
    }
  }
}

}  // namespace weft
