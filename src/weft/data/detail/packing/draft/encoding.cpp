#include "weft/data/detail/packing/draft/encoding.hpp"

#include <array>
#include <charconv>

#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/text/spelling.hpp"
#include "weft/data/detail/packing/id_sequence.hpp"
#include "weft/data/detail/text/splitter.hpp"
#include "weft/data/detail/tokenizers/encoder.hpp"
#include "weft/data/detail/tokenizers/files/tokenizer_json.hpp"

namespace weft::detail {
namespace {

constexpr std::int32_t byte_separator = 256;

class ByteEncoder final : public TextEncoder {
 public:
  explicit ByteEncoder(IdList& ids) : ids_(ids) {}

  void feed(std::string_view text) override {
    ids_.append(std::span(reinterpret_cast<const unsigned char*>(text.data()), text.size()));
  }
  void finish() override {}

 private:
  IdList& ids_;
};

}  // namespace

std::optional<std::int64_t> id_spelt(std::string_view text) {
  std::int64_t id = -1;
  const bool is_whole = std::from_chars(text.begin(), text.end(), id).ptr == text.end();
  return is_whole && id >= 0 ? std::optional(id) : std::nullopt;
}

Encoding::Encoding(const PackOptions& options, DraftWriter& draft, bool takes_only_ids)
    : draft_(draft), has_prompts_(!options.prompt_field.empty()) {
  if (options.tokenizer == TokenizerKind::bpe) {
    const tokenizers::Pipeline& pipeline =
        pipeline_of(bpe_.emplace(options.tokenizer_file, options.expression));
    warnings_ = pipeline.warnings;
    encoder_ = std::make_unique<tokenizers::PipelineEncoder>(pipeline, draft.tail());
    if (options.with_template) before_ = pipeline.before_text;
    if (options.with_template) after_ = pipeline.after_text;
    id_count_ = bpe_->id_count();
    choose_separator(options.separator);
  } else if (options.tokenizer == TokenizerKind::bytes ||
             (takes_only_ids && options.tokenizer != TokenizerKind::whitespace)) {
    encoder_ = std::make_unique<ByteEncoder>(draft.tail());
    if (options.tokenizer == TokenizerKind::bytes) id_count_ = byte_separator + 1;
    if (id_count_ || !options.separator.empty()) choose_separator(options.separator);
  } else {
    if (!options.separator.empty()) {
      bad_input("the separator is '{}', but the tokenizer {} has one of its own; leave it out",
                options.separator, name_of(options.tokenizer));
    }
    if (!options.prompt_field.empty())
      bad_input("the tokenizer {} cannot mask prompts; use bytes, or a tokenizer.json",
                name_of(options.tokenizer));
    encoder_ = std::make_unique<Splitter>(options.tokenizer, [this](std::string_view word) {
      draft_.tail().add(words_.number_of(word));
    });
    has_words_ = true;
    separator_ = spilt_separator;
  }
  if (separator_ && (after_.empty() || after_.back() != separator_)) after_.push_back(*separator_);
}

void Encoding::choose_separator(const std::string& given) {
  const std::string word = lower_case(given);
  if (word == "none") return;
  std::optional<std::int64_t> id = id_spelt(given);
  if (!id_count_ && id.value_or(INT32_MAX) >= INT32_MAX)
    bad_input(
        "the separator is '{}'; for lists of ids without a tokenizer, give an id below 2^31 - 1, "
        "or none",
        given);
  if (word.empty() || word == "eos") {
    id = bpe_ ? tokenizers::read_eos(pipeline_of(*bpe_), &warnings_) : byte_separator;
    // Such as BERT's [SEP].
    if (!id && !pipeline_of(*bpe_).after_text.empty()) id = pipeline_of(*bpe_).after_text.back();
    if (!id) {
      bad_input(
          "no tokenizer_config.json, generation_config.json or config.json beside '{}' names the "
          "end of a text; give a separator: a token such as '<|endoftext|>', an id, or none",
          pipeline_of(*bpe_).path.string());
    }
  }
  if (!id && bpe_) id = bpe_->id_of(given);
  if (const std::int64_t limit = id_count_.value_or(INT32_MAX); !id || *id >= limit) {
    bad_input("the separator '{}' is none of the tokenizer's; use eos, none, {}an id up to {}",
              given, bpe_ ? "one of its tokens, or " : "or ", limit - 1);
  }
  separator_ = static_cast<std::int32_t>(*id);
}

void Encoding::open_document(bool with_template) {
  if (start_) return;
  enter_document();
  const std::size_t first = draft_.tail().size();
  if (with_template) draft_.tail().append(before_);
  if (has_prompts_) mask_from(first);
}

void Encoding::mask_from(std::size_t first) {
  for (std::int32_t& id : draft_.tail().last(draft_.tail().size() - first)) id = masked(id);
}

void Encoding::add(std::string_view text, std::int64_t line) {
  open_document(true);
  last_listed_id_.reset();
  encoder_->feed(text);
  note_overlong(line);
  if (!has_prompts_) draft_.spill();
}

void Encoding::add_prompt(std::string_view text, std::int64_t line) {
  open_document(true);
  const std::size_t first = draft_.tail().size();
  encoder_->feed(text);
  encoder_->finish();
  note_overlong(line);
  mask_from(first);
}

void Encoding::add_ids(std::span<const std::int64_t> ids, bool is_prompt) {
  if (ids.empty()) return;
  const std::size_t first = draft_.tail().size();
  open_document(false);
  draft_.tail().append(ids);
  if (is_prompt) mask_from(first);
  last_listed_id_ = draft_.tail().all().back();
  largest_listed_id_ = std::max(largest_listed_id_, std::ranges::max(ids));
}

void Encoding::add_item(std::int64_t id, bool is_unsigned) {
  std::array<char, 20> digits{};
  char* const first = digits.data();
  char* const last = first + digits.size();
  const char* const end = is_unsigned
                              ? std::to_chars(first, last, static_cast<std::uint64_t>(id)).ptr
                              : std::to_chars(first, last, id).ptr;
  open_document(false);
  draft_.tail().add(words_.number_of({first, end}));
  draft_.spill();
}

void Encoding::leave_document(std::int64_t line) {
  encoder_->finish();
  note_overlong(line);
  start_.reset();
}

void Encoding::end_document(std::int64_t line) {
  if (!start_) return;
  const std::int64_t start = *start_;
  leave_document(line);
  const bool is_ended = has_prompts_ && after_.size() == 1 && draft_.size() > start &&
                        draft_.tail().all().back() == after_[0];
  if (!last_listed_id_ && !is_ended) draft_.tail().append(after_);
  if (last_listed_id_ && separator_ && last_listed_id_ != separator_)
    draft_.tail().add(*separator_);
  if (has_prompts_ && separator_) {
    const std::span pair = draft_.tail().last(static_cast<std::size_t>(draft_.size() - start));
    std::replace(pair.begin(), pair.end() - 1, *separator_, inner_separator);
  }
  last_listed_id_.reset();
  ++documents_;
  draft_.spill();
}

void Encoding::drop_document() {
  if (!start_) return;
  encoder_->finish();
  overlong_noted_ = encoder_->overlong();
  last_listed_id_.reset();
  draft_.shorten_to(*std::exchange(start_, std::nullopt));
}

void Encoding::note_overlong(std::int64_t line) {
  const std::int64_t count = encoder_->overlong();
  overlong_.note(line, count - std::exchange(overlong_noted_, count));
}

}  // namespace weft::detail
