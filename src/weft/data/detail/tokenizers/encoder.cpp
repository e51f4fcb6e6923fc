#include "weft/data/detail/tokenizers/encoder.hpp"

#include "weft/core/detail/text/utf8.hpp"
#include "weft/data/detail/tokenizers/stages/matchers.hpp"

namespace weft::detail::tokenizers {
namespace {

constexpr std::size_t most_context_bytes = 2048;  // more than any added token has
constexpr int most_tries = 32;

bool ends_word(std::string_view text, std::size_t at) {
  if (text[at] == text[at - 1] || continues_character(text[at])) return false;
  const CharacterClass kind =
      class_of(first_character(text.substr(start_of_character(text, at - 1))).code);
  const std::int32_t next = first_character(text.substr(at)).code;
  return kind <= CharacterClass::number && kind != class_of(next) && category_of(next)[0] != 'M';
}

}  // namespace

PipelineEncoder::PipelineEncoder(const Pipeline& pipeline, IdList& ids, std::size_t memory)
    : pipeline_(pipeline), ids_(ids), cache_(*pipeline.model, memory) {}

void PipelineEncoder::feed(std::string_view text) {
  held_ += text;
  encode_stretches(most_context_bytes);
}

void PipelineEncoder::finish() {
  encode_stretches(0);
  encode_behind_context(held_);
  held_.clear();
  context_bytes_ = context_ids_ = 0;
}

void PipelineEncoder::encode_stretches(std::size_t lookahead) {
  std::string_view rest = held_;
  while (rest.size() > context_bytes_ + max_stretch_bytes() + lookahead)
    rest.remove_prefix(encode_stretch(rest));
  held_.erase(0, held_.size() - rest.size());
}

/// Returns where the next context begins.
std::size_t PipelineEncoder::encode_stretch(std::string_view text) {
  const std::size_t limit = context_bytes_ + max_stretch_bytes();
  IdList alone;
  IdList followed;
  int tries = 0;
  for (std::size_t end = limit; end > context_bytes_ && tries < most_tries; --end) {
    if (!ends_word(text, end)) continue;
    ++tries;
    const std::size_t first = start_of_character(text, end - std::min(end, most_context_bytes));
    const std::size_t last = end + most_context_bytes < text.size()
                                 ? start_of_character(text, end + most_context_bytes)
                                 : text.size();
    alone.clear();
    followed.clear();
    encode(text.substr(first, end - first), alone);
    encode(text.substr(first, last - first), followed);
    if (std::ranges::mismatch(alone.all(), followed.all()).in1 != alone.all().end()) continue;
    encode_behind_context(text.substr(0, end));
    context_bytes_ = end - first;
    context_ids_ = alone.size();
    return first;
  }
  ++forced_cuts_;
  const std::size_t end = start_of_character(text, limit);
  encode_behind_context(text.substr(0, end));
  context_bytes_ = context_ids_ = 0;
  return end;
}

void PipelineEncoder::encode_behind_context(std::string_view text) {
  const std::size_t first = ids_.size();
  encode(text, ids_);
  ids_.erase(first, std::min(context_ids_, ids_.size() - first));
}

void PipelineEncoder::encode(std::string_view text, IdList& ids) {
  const auto add_id = [&](std::int32_t id) { ids.add(id); };
  const auto encode_raw = [&](std::string_view raw, bool starts_text) {
    // A text whose first character is dropped does not start where the whole does.
    starts_text =
        starts_text &&
        !normalized(pipeline_.normalizers, raw.substr(0, first_character(raw).bytes), normal_forms_)
             .empty();
    pipeline_.normal_tokens.cut(
        normalized(pipeline_.normalizers, raw, normal_forms_),
        [&](std::string_view part, bool is_at_start) {
          encode_normalized(part, starts_text && is_at_start, ids);
        },
        add_id);
  };
  pipeline_.raw_tokens.cut(text, encode_raw, add_id);
}

void PipelineEncoder::encode_normalized(std::string_view text, bool starts_text, IdList& ids) {
  const std::array whole{static_cast<std::uint32_t>(text.size())};
  std::span<const std::uint32_t> ends = whole;
  Pieces* out = pieces_.data();
  for (const PreTokenizer& step : pipeline_.pre_tokenizers) {
    out = &pieces_[out == pieces_.data() ? 1 : 0];
    out->clear();
    out->starts_text = starts_text;
    for (std::size_t start = 0; const std::uint32_t end : ends) {
      step(text.substr(start, end - start), *out);
      start = end;
    }
    check_growth(out->text.size());
    text = out->text;
    ends = out->ends.all();
    starts_text = out->starts_text;
  }
  out->reserve_slack();
  cache_.encode(*out, ids);
}

}  // namespace weft::detail::tokenizers
