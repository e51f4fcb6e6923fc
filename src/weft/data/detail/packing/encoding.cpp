#include "weft/data/detail/packing/encoding.hpp"

#include <charconv>

#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/text/spelling.hpp"
#include "weft/data/detail/formats/tokenizer_json.hpp"
#include "weft/data/detail/text/bpe_encoder.hpp"
#include "weft/data/detail/text/splitter.hpp"

namespace weft::detail {
namespace {

constexpr std::int32_t byte_separator = 256;

class ByteEncoder final : public TextEncoder {
 public:
  explicit ByteEncoder(std::vector<std::int32_t>& ids) : ids_(ids) {}

  void feed(std::string_view text) override {
    const auto* const bytes = reinterpret_cast<const unsigned char*>(text.data());
    ids_.insert(ids_.end(), bytes, bytes + text.size());
  }
  void finish() override {}

 private:
  std::vector<std::int32_t>& ids_;
};

}  // namespace

std::optional<std::int64_t> id_spelt(std::string_view text) {
  std::int64_t id = -1;
  const bool is_whole = std::from_chars(text.begin(), text.end(), id).ptr == text.end();
  return is_whole && id >= 0 ? std::optional(id) : std::nullopt;
}

Encoding::Encoding(const PackOptions& options, SpillFile& spill_file) : spill_file_(spill_file) {
  if (options.tokenizer == TokenizerKind::bpe) {
    const BpeModel& model = model_of(bpe_.emplace(options.tokenizer_file));
    warnings_ = model.warnings;
    encoder_ = std::make_unique<BpeEncoder>(model, spill_file.tail());
    if (options.with_template) before_ = model.before_text;
    if (options.with_template) after_ = model.after_text;
    choose_separator(options.separator, bpe_->id_count());
  } else if (options.tokenizer == TokenizerKind::bytes) {
    encoder_ = std::make_unique<ByteEncoder>(spill_file.tail());
    choose_separator(options.separator, byte_separator + 1);
  } else {
    if (!options.separator.empty()) {
      bad_input("the separator is '{}', but the tokenizer {} has one of its own; leave it out",
                options.separator, name_of(options.tokenizer));
    }
    encoder_ = std::make_unique<Splitter>(options.tokenizer, [this](std::string_view word) {
      spill_file_.tail().push_back(words_.number_of(word));
    });
    separator_ = spilt_separator;
  }
  if (separator_ && (after_.empty() || after_.back() != separator_)) after_.push_back(*separator_);
}

void Encoding::choose_separator(const std::string& given, std::int64_t id_count) {
  const std::string word = lower_case(given);
  if (word == "none") return;
  std::optional<std::int64_t> id = id_spelt(given);
  if (word.empty() || word == "eos") {
    id = bpe_ ? read_eos(model_of(*bpe_), &warnings_) : byte_separator;
    if (!id) {
      bad_input(
          "no tokenizer_config.json, generation_config.json or config.json beside '{}' names the "
          "end of a text; give a separator: a token such as '<|endoftext|>', an id, or none",
          model_of(*bpe_).path.string());
    }
  }
  if (!id && bpe_) id = bpe_->id_of(given);
  if (!id || *id >= id_count) {
    bad_input("the separator '{}' is none of the tokenizer's; use eos, none, {}an id up to {}",
              given, bpe_ ? "one of its tokens, or " : "or ", id_count - 1);
  }
  separator_ = static_cast<std::int32_t>(*id);
}

void Encoding::add(std::string_view text, std::int64_t line) {
  if (!start_) {
    enter_document();
    spill_file_.tail().insert(spill_file_.tail().end(), before_.begin(), before_.end());
  }
  encoder_->feed(text);
  note_overlong(line);
  spill_file_.spill();
}

void Encoding::leave_document(std::int64_t line) {
  encoder_->finish();
  note_overlong(line);
  start_.reset();
}

void Encoding::end_document(std::int64_t line) {
  if (!start_) return;
  leave_document(line);
  spill_file_.tail().insert(spill_file_.tail().end(), after_.begin(), after_.end());
  ++documents_;
}

void Encoding::drop_document() {
  if (!start_) return;
  encoder_->finish();
  overlong_noted_ = encoder_->overlong();
  spill_file_.shorten_to(*std::exchange(start_, std::nullopt));
}

void Encoding::note_overlong(std::int64_t line) {
  const std::int64_t count = encoder_->overlong();
  overlong_.note(line, count - std::exchange(overlong_noted_, count));
}

}  // namespace weft::detail
