#include "weft/data/detail/training/training_writer.hpp"

#include <algorithm>
#include <numeric>

namespace weft::detail {
namespace {

std::int64_t end_token_of(const Catalogue& catalogue, const LoaderOptions& options) {
  if (const auto& given = options.end_token) {
    const std::int64_t ids = catalogue.id_count.value_or(INT64_MAX);
    if (*given >= 0 && *given < ids) return *given;
    bad_input("loader: end_token is {}; use an id of {}, from 0 to {}", *given, catalogue.name,
              ids - 1);
  }
  if (!catalogue.separator &&
      (options.reset_position_ids || options.reset_attention_mask || options.eod_mask_loss)) {
    bad_input(
        "loader: {} does not record which id ends a document; give it as end_token, or turn off "
        "reset_position_ids, reset_attention_mask and eod_mask_loss",
        catalogue.name);
  }
  return catalogue.separator.value_or(-1);
}

SequenceList list_at(const std::int32_t* all, std::int64_t first, std::int64_t sequences) {
  SequenceList list{first, sequences};
  for (std::int64_t at = first; at < first + sequences; ++at)
    list.longest = std::max<std::int64_t>(list.longest, all[at + 1] - all[at]);
  return list;
}

}  // namespace

TrainingWriter::TrainingWriter(std::span<const StagedMixer::Source> sources,
                               const LoaderOptions& options, const TrainingLayout& layout)
    : layout_(layout),
      width_(options.block_size - 1),
      resets_positions_(options.reset_position_ids),
      resets_attention_(options.reset_attention_mask),
      masks_ends_(options.eod_mask_loss),
      marks_(static_cast<std::size_t>(options.block_size)) {
  if (width_ == 0)
    bad_input("loader: block_size is 1; for training use 2 or more, for an input and its target");
  sources_.reserve(sources.size());
  for (const auto& [tokens, is_drawn] : sources) {
    const TokenRange& range = range_of(tokens);
    const Catalogue& catalogue = *range.catalogue;
    sources_.push_back({range, is_drawn ? end_token_of(catalogue, options) : -1, std::nullopt});
    if (catalogue.loss_mask) sources_.back().mask.emplace(catalogue.loss_mask);
  }
}

std::int64_t TrainingWriter::write(std::int64_t* block, std::span<const Samples::Place> places,
                                   std::span<const std::int64_t> cuts) {
  auto* const all = reinterpret_cast<std::int32_t*>(block + layout_.cu_seqlens);
  std::int32_t* next = all;
  *next++ = 0;
  std::int64_t row = 0;
  for (const Samples::Place& place : places) next = write_row(block, row++, place, next);

  auto* list = reinterpret_cast<SequenceList*>(block + layout_.lists);
  const std::int32_t* const end = next;
  *list++ = list_at(all, 0, end - all - 1);
  // No sequence crosses a row, so a microbatch's list is a part of that one, counted from 0.
  const std::int32_t* first = all;
  for (const std::int64_t cut : cuts) {
    const std::int32_t* const last = std::lower_bound(first, end, cut * width_);
    const std::int64_t start = next - all;
    next = std::transform(first, last + 1, next, [&](std::int32_t at) { return at - *first; });
    *list++ = list_at(all, start, last - first);
    first = last;
  }
  return layout_.cu_seqlens + divide_up(next - all, 2);
}

std::int64_t TrainingWriter::mark(const Samples::Place& place, const std::int64_t* ids) {
  Source& source = sources_[place.source];
  const Catalogue& catalogue = *source.range.catalogue;
  const std::int64_t stored = std::min(width_ + 1, source.range.count - place.position);
  std::int64_t* const marks = marks_.data();
  if (source.mask) {
    source.mask->read(source.range.first + place.position,
                      {marks, static_cast<std::size_t>(stored)}, nullptr);
  } else {
    std::fill_n(marks, stored, Mark::target);
  }
  std::int64_t length = stored;
  if (catalogue.row_length > 0) {
    // Of the separators at the row's end, the first that may be a target ends its last document.
    while (length > 0 && ids[length - 1] == catalogue.separator) --length;
    const std::int64_t closing = std::find(marks + length, marks + stored, Mark::target) - marks;
    if (closing < stored) length = closing + 1;
  }
  std::fill(marks + length, marks + width_ + 1, Mark::masked);
  return length;
}

std::int32_t* TrainingWriter::write_row(std::int64_t* block, std::int64_t row,
                                        const Samples::Place& place, std::int32_t* ends) {
  const std::int64_t* const ids = block + row * (width_ + 1);
  const std::int64_t length = mark(place, ids);
  const std::int64_t* const marks = marks_.data();
  const std::int64_t end_token = sources_[place.source].end_token;

  const std::int64_t offset = row * width_;
  std::int64_t* const positions = block + layout_.position_ids + offset;
  float* const loss = reinterpret_cast<float*>(block + layout_.loss_mask) + offset;
  std::copy_n(ids, width_, block + layout_.inputs + offset);
  std::copy_n(ids + 1, width_, block + layout_.targets + offset);
  std::transform(marks + 1, marks + 1 + width_, loss, [](std::int64_t one) {
    return static_cast<int>(one) == Mark::masked ? 0.0F : 1.0F;
  });

  // Each turn takes the inputs of one document, or of the padding.
  for (std::int64_t first = 0, end = 0; first < width_; first = end) {
    const std::int64_t limit = first < length ? std::min(length, width_) : width_;
    std::int64_t last = first;
    while (last < limit && (ids[last] != end_token || marks[last] != Mark::target)) ++last;
    if (last < limit && masks_ends_) loss[last] = 0;
    end = std::min(last + 1, limit);
    std::iota(positions + first, positions + end, resets_positions_ ? 0 : first);
    if (resets_attention_ || end == width_) *ends++ = static_cast<std::int32_t>(offset + end);
  }
  return ends;
}

}  // namespace weft::detail
