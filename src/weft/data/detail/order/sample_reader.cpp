#include "weft/data/detail/order/sample_reader.hpp"

#include <array>

#include "weft/core/detail/arithmetic.hpp"

namespace weft::detail {
namespace {

void check_sample_options(const SampleOptions& options) {
  if (options.block_size < 1 || options.block_size > INT32_MAX) {
    bad_input("block_size is {}; use 1 to 2^31 - 1", options.block_size);
  }
  if (options.overlap < 0 || options.overlap >= options.block_size) {
    bad_input("overlap is {}; use 0 to {}, which is one less than block_size", options.overlap,
              options.block_size - 1);
  }
  if (options.shuffle_window < 0) {
    bad_input("shuffle_window is {}; use 0 or more", options.shuffle_window);
  }
}

/// A block must be exactly one row, or it would cut the documents that the pack kept whole.
void check_rows(const TokenRange& range, const SampleOptions& options) {
  const Catalogue& catalogue = *range.catalogue;
  const std::int64_t row = catalogue.row_length;
  if (row == 0) return;
  if (options.block_size != row || options.overlap != 0) {
    bad_input(
        "{0} has whole documents in rows of {1} tokens, but block_size is {2} and overlap is {3}; "
        "use {1} and 0, or pack it again with other rows",
        catalogue.name, row, options.block_size, options.overlap);
  }
  if (range.first % row != 0 || range.count % row != 0) {
    bad_input(
        "the slice of {} tokens from position {} cuts a row of {}; make both numbers multiples of "
        "{}, or use split",
        range.count, range.first, catalogue.name, row);
  }
}

std::int64_t count_blocks(const Tokens& tokens, const SampleOptions& options) {
  check_rows(range_of(tokens), options);
  const std::string& name = range_of(tokens).catalogue->name;
  if (options.pad_last_block && !tokens.separator()) {
    bad_input("{} has no separator to pad its last block with; unset pad_last_block", name);
  }
  const std::int64_t stride = options.block_size - options.overlap;
  const std::int64_t fresh = std::max<std::int64_t>(tokens.size() - options.overlap, 0);
  const std::int64_t blocks = options.pad_last_block ? divide_up(fresh, stride) : fresh / stride;
  if (blocks == 0) {
    bad_input("{} has {} tokens, less than one block of {}; lower block_size", name, tokens.size(),
              options.block_size);
  }
  return blocks;
}

}  // namespace

SampleReader::SampleReader(StagedMixer mixer, const SampleOptions& options)
    : options_(options), mixer_(std::move(mixer)) {
  check_sample_options(options);
  const std::int64_t run =
      options.shuffle_window / BlockOrder::runs_in_window / (options.block_size - options.overlap);
  const Random random(options.seed);
  sources_.reserve(sources().size());
  for (const auto& [tokens, is_drawn] : sources()) {
    const TokenRange& range = range_of(tokens);
    const std::int64_t blocks = is_drawn ? count_blocks(tokens, options) : 0;
    // Epochs label their streams upwards from 0, and the sources after the first downwards.
    sources_.push_back({range, MappedTokens(range.catalogue),
                        sources_.empty() ? random : random.stream(0 - sources_.size()), blocks,
                        BlockOrder(blocks, run)});
    epoch_size_ += blocks;
  }
}

void SampleReader::locate(std::int64_t first, std::span<Place> places) const {
  if (first < 0) bad_input("there is no sample {}; they count from 0", first);
  std::array<Shuffled, most_shuffled> given;
  for (std::size_t at = 0; at < places.size(); ++at) {
    const auto [index, number] = mixer_.draw(first + static_cast<std::int64_t>(at));
    const Source& source = sources_[index];
    places[at] = {index, number / source.blocks};
    given[at] = {source.random.stream(static_cast<std::uint64_t>(places[at].epoch)),
                 number % source.blocks};
  }
  if (options_.shuffle) {
    shuffle_blocks(std::span(given).first(places.size()),
                   [&](std::size_t at) { return &sources_[places[at].source].order; });
  }
  for (std::size_t at = 0; at < places.size(); ++at) {
    places[at].position = given[at].index * (options_.block_size - options_.overlap);
  }
}

void SampleReader::read_block(const Place& place, std::span<std::int64_t> ids,
                              const std::byte* upcoming) {
  Source& source = sources_[place.source];
  const auto length =
      std::min(ids.size(), static_cast<std::size_t>(source.range.count - place.position));
  source.mapped.read(source.range.first + place.position, ids.first(length), upcoming);
  std::ranges::fill(ids.subspan(length), source.range.catalogue->separator.value_or(0));
}

void SampleReader::read(std::int64_t first, std::span<std::int64_t> rows, std::span<Place> found) {
  const auto block_size = static_cast<std::size_t>(options_.block_size);
  if (rows.size() % block_size != 0 || first > INT64_MAX - std::ssize(rows)) {
    bad_input("cannot read {} tokens from sample {} on; give room for whole blocks of {}",
              rows.size(), first, block_size);
  }
  // With one place more than rows, so that each copy can fetch the memory of the next.
  std::array<Place, most_shuffled> places;
  std::array<const std::byte*, most_shuffled> addresses{};
  while (!rows.empty()) {
    const std::size_t count = std::min(rows.size() / block_size, places.size() - 1);
    locate(first, std::span(places).first(count + 1));
    if (!found.empty()) {
      std::copy_n(places.begin(), count, found.begin());
      found = found.subspan(count);
    }
    for (std::size_t row = 1; row <= count; ++row) {
      const Source& source = sources_[places[row].source];
      addresses[row] = source.mapped.address_hint(source.range.first + places[row].position);
    }
    for (std::size_t row = 0; row < count; ++row, ++first, rows = rows.subspan(block_size)) {
      read_block(places[row], rows.first(block_size), addresses[row + 1]);
    }
  }
}

}  // namespace weft::detail
