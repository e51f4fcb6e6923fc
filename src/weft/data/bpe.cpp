#include "weft/data/bpe.hpp"

#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/io/file.hpp"
#include "weft/data/detail/formats/tokenizer_json.hpp"
#include "weft/data/detail/text/bpe_encoder.hpp"
#include "weft/data/detail/text/utf8_sanitizer.hpp"

namespace weft {

const detail::BpeModel& detail::model_of(const BpeTokenizer& tokenizer) {
  return *tokenizer.model_;
}

BpeTokenizer::BpeTokenizer(const std::filesystem::path& path)
    : model_(std::make_shared<detail::BpeModel>(
          detail::read_tokenizer(detail::is_folder(path) ? path / detail::tokenizer_name : path))) {
}

std::vector<std::int64_t> BpeTokenizer::encode(std::string_view text,
                                               const EncodeOptions& options) const {
  std::vector<std::int32_t> ids;
  if (options.with_template) ids = model_->before_text;
  detail::BpeEncoder encoder(*model_, ids, text.size() / 64);
  detail::Utf8Sanitizer sanitizer;
  encoder.feed(sanitizer.sanitize(text));
  encoder.feed(sanitizer.finish());
  encoder.finish();
  if (options.with_template)
    ids.insert(ids.end(), model_->after_text.begin(), model_->after_text.end());
  return {ids.begin(), ids.end()};
}

std::string BpeTokenizer::decode(std::span<const std::int64_t> ids) const {
  std::string text;
  for (const std::int64_t id : ids) {
    if (id < 0 || id >= id_count()) {
      detail::bad_input("cannot decode the id {}: those of '{}' are 0 to {}", id,
                        model_->path.string(), id_count() - 1);
    }
    text += model_->bytes_of_id[static_cast<std::size_t>(id)];
  }
  return text;
}

std::int64_t BpeTokenizer::id_count() const {
  return std::ssize(model_->bytes_of_id);
}

std::optional<std::int64_t> BpeTokenizer::id_of(const std::string& token) const {
  return detail::id_of_token(*model_, token);
}

std::optional<std::int64_t> BpeTokenizer::eos() const {
  return detail::read_eos(*model_);
}

}  // namespace weft
