#include "weft/data/detail/records/serving/record_schedule.hpp"

#include <cstring>

#include "weft/core/detail/verdicts.hpp"

namespace weft::detail {
namespace {

constexpr std::size_t most_mapped_chunks = 4096;

/// Whole cache lines.
std::int64_t words_for(std::int64_t bytes) {
  return divide_up(bytes, 64) * 8;
}

std::int64_t checked_shuffle_block(const Records& records, const RecordLoaderOptions& options) {
  if (records.size() == 0) {
    bad_input("loader: there are no records in this part of '{}'; take more of them",
              range_of(records).manifest->folder.string());
  }
  if (options.global_batch < 1 || options.global_batch > INT32_MAX)
    bad_input("loader: global_batch is {}; use 1 to 2^31 - 1", options.global_batch);
  if (options.shuffle_block < 0 || options.shuffle_block > INT32_MAX)
    bad_input("loader: shuffle_block is {}; use 1 to 2^31 - 1, or 0", options.shuffle_block);
  if (options.shuffle_block > 0) return options.shuffle_block;
  return records.is_shuffled() ? std::clamp<std::int64_t>(records.size() / 64, 1, 4096) : 1;
}

}  // namespace

RecordSchedule::RecordSchedule(const Communicator& ranks, const Records& records,
                               const RecordLoaderOptions& options)
    : ElasticSchedule(ranks),
      range_(range_of(records)),
      order_(records.size(), checked_shuffle_block(records, options),
             options.shuffle ? std::optional(options.seed) : std::nullopt),
      chunks_(range_.manifest->chunks.size()) {
  set_steps({.global_batch = options.global_batch,
             .epochs = options.epochs,
             .steps = options.steps,
             .microbatches = options.microbatches,
             .whole_steps = options.whole_steps},
            records.size());
  lay_out();
  // Stored and compared as text. Count the order up with any change to the sequence.
  settings = {{"order", "elastic records 1"},
              {"data", fmt::format("{} records ({})", records.size(), records.fingerprint())},
              {"shuffle_block", std::to_string(checked_shuffle_block(records, options))},
              {"global_batch", std::to_string(stride)},
              {"seed", std::to_string(options.seed)},
              {"shuffle", fmt::format("{}", options.shuffle)}};
}

void RecordSchedule::lay_out() {
  layout_.columns = range_.manifest->columns;
  std::int64_t words = words_for(8 * std::ssize(layout_.columns));
  const auto place = [&](bool is_there, std::int64_t bytes) {
    return std::exchange(words, words + (is_there ? words_for(bytes) : 0));
  };
  for (const RecordColumn& column : layout_.columns) {
    (column.is_list ? list_columns_ : plain_columns_).push_back(widths_.size());
    widths_.push_back(size_of(element_type_for(column.type)));
    layout_.values.push_back(place(!column.is_list, most_rows * widths_.back()));
    layout_.offsets.push_back(place(column.is_list, 8 * (most_rows + 1)));
    layout_.microbatch_offsets.push_back(
        place(column.is_list && microbatches > 0, 8 * (most_rows + own_microbatches.count)));
  }
  layout_.lists = words;
  make_room(words);  // the first batches show how much more the lists need
}

void RecordSchedule::find_pieces(Segment samples) {
  const RecordManifest& manifest = *range_.manifest;
  stretches_.clear();
  order_.locate(samples, stretches_);
  pieces_.clear();
  for (const Segment& stretch : stretches_) {
    for (std::int64_t at = range_.first + stretch.offset, last = at + stretch.count; at < last;
         at += pieces_.back().count) {
      const std::size_t chunk = manifest.chunk_at(at);
      pieces_.push_back(
          {chunk, at - manifest.starts[chunk], std::min(last, manifest.starts[chunk + 1]) - at});
    }
  }
}

const RecordSchedule::MappedChunk& RecordSchedule::mapped(std::size_t chunk) {
  if (chunks_[chunk]) return *chunks_[chunk];
  if (by_age_.size() == most_mapped_chunks) {
    chunks_[by_age_.front()].reset();
    by_age_.pop_front();
  }
  chunks_[chunk] = std::make_unique<MappedChunk>(*range_.manifest, chunk);
  by_age_.push_back(chunk);
  return *chunks_[chunk];
}

/// Gives `work` the chunk's layout and bytes.
template <class Work>
void RecordSchedule::guarded(std::size_t chunk, const Work& work) {
  const MappedChunk& source = mapped(chunk);
  if (survives_bus_errors([&] { work(source.layout.columns, source.mapping.data()); })) return;
  const File file = range_.manifest->open(chunk);  // which says what is wrong, if it can tell
  fail(Error::Kind::io, "cannot read '{}'; check its disk", file.path().string());
}

/// The processor follows a stretch by itself, but only once it has waited for the start.
void RecordSchedule::prefetch(const Piece& piece) const {
  const MappedChunk* const source = chunks_[piece.chunk].get();
  if (source == nullptr) return;
  for (const std::size_t column : plain_columns_) {
    const std::byte* const values = source->mapping.data() + source->layout.columns[column].values +
                                    piece.first * widths_[column];
    for (std::int64_t at = 0; at < std::min<std::int64_t>(piece.count * widths_[column], 256);
         at += 64)
      __builtin_prefetch(values + at);
  }
  for (const std::size_t column : list_columns_) {
    __builtin_prefetch(source->mapping.data() + source->layout.columns[column].offsets +
                       8 * piece.first);
  }
}

void RecordSchedule::copy_rows(std::int64_t* words) {
  listed_.clear();
  for (const std::size_t column : list_columns_) words[layout_.offsets[column]] = 0;
  std::int64_t row = 0;
  for (std::size_t at = 0; at < pieces_.size(); row += pieces_[at++].count) {
    const Piece& piece = pieces_[at];
    if (const std::size_t ahead = at + (piece.count < 64 ? 8 : 1); ahead < pieces_.size())
      prefetch(pieces_[ahead]);
    guarded(piece.chunk, [&](const auto& places, const std::byte* bytes) {
      for (const std::size_t column : plain_columns_) {
        const std::int64_t width = widths_[column];
        std::memcpy(reinterpret_cast<std::byte*>(words + layout_.values[column]) + row * width,
                    bytes + places[column].values + piece.first * width,
                    static_cast<std::size_t>(piece.count * width));
      }
    });
    for (const std::size_t column : list_columns_)
      copy_offsets(piece, column, words + layout_.offsets[column] + row);
  }
}

/// `offsets` has the first already.
void RecordSchedule::copy_offsets(const Piece& piece, std::size_t column, std::int64_t* offsets) {
  std::uint64_t first = 0;
  std::uint64_t last = 0;
  std::uint64_t signs = 0;  // of the offsets and the lengths, which must not be negative
  guarded(piece.chunk, [&](const auto& places, const std::byte* bytes) {
    const auto* const stored =
        reinterpret_cast<const std::uint64_t*>(bytes + places[column].offsets) + piece.first;
    const std::int64_t count = piece.count;
    const std::uint64_t shift = static_cast<std::uint64_t>(offsets[0]) - stored[0];
    std::uint64_t found = 0;
#pragma omp simd reduction(| : found)
    for (std::int64_t row = 1; row <= count; ++row) {
      found |= stored[row] | (stored[row] - stored[row - 1]);
      offsets[row] = static_cast<std::int64_t>(stored[row] + shift);
    }
    signs = found;
    first = stored[0];
    last = stored[count];
  });
  const auto begin = signs >> 63U != 0 ? -1 : static_cast<std::int64_t>(first);
  range_.manifest->check_list(piece.chunk, column, begin, static_cast<std::int64_t>(last));
  listed_.push_back({begin, static_cast<std::int64_t>(last) - begin});
}

void RecordSchedule::copy_lists(std::int64_t* words, Segment rows, std::int64_t samples) {
  for (std::size_t list = 0; list < list_columns_.size(); ++list) {
    const std::size_t column = list_columns_[list];
    const std::int64_t width = widths_[column];
    auto* target = reinterpret_cast<std::byte*>(words + words[column]);
    for (std::size_t at = 0; at < pieces_.size(); ++at) {
      const Segment values = listed_[at * list_columns_.size() + list];
      guarded(pieces_[at].chunk, [&](const auto& places, const std::byte* bytes) {
        std::memcpy(target, bytes + places[column].values + values.offset * width,
                    static_cast<std::size_t>(values.count * width));
      });
      target += values.count * width;
    }
    const std::int64_t* const offsets = words + layout_.offsets[column];
    std::int64_t* restarted = words + layout_.microbatch_offsets[column];
    for (std::int64_t own = 0; own < own_microbatches.count; ++own) {
      const std::int64_t first = start_of(own_microbatches.offset + own, samples) - rows.offset;
      const std::int64_t last = start_of(own_microbatches.offset + own + 1, samples) - rows.offset;
      for (std::int64_t row = first; row <= last; ++row)
        *restarted++ = offsets[row] - offsets[first];
    }
  }
}

HostBatch RecordSchedule::read(std::int64_t position, std::int64_t* words) {
  const std::int64_t samples = after(position) - position;
  const Segment rows = share_of(samples);
  find_pieces({position + rows.offset, rows.count});
  copy_rows(words);
  std::ranges::copy(layout_.values, words);
  std::int64_t used = layout_.lists;
  for (const std::size_t column : list_columns_) {
    words[column] = used;
    used += words_for(words[layout_.offsets[column] + rows.count] * widths_[column]);
  }
  if (used <= most_words()) copy_lists(words, rows, samples);
  return {words, rows.count, position + rows.offset, used};
}

}  // namespace weft::detail
