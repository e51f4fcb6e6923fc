#include "weft/data/bpe.hpp"

#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/io/file.hpp"
#include "weft/core/detail/text/join.hpp"
#include "weft/data/detail/formats/pack_manifest.hpp"
#include "weft/data/detail/text/utf8_sanitizer.hpp"
#include "weft/data/detail/tokenizers/encoder.hpp"
#include "weft/data/detail/tokenizers/files/tokenizer_json.hpp"

namespace weft {

const detail::tokenizers::Pipeline& detail::pipeline_of(const BpeTokenizer& tokenizer) {
  return *tokenizer.pipeline_;
}

BpeTokenizer::BpeTokenizer(const std::filesystem::path& path) : BpeTokenizer(path, "") {}

BpeTokenizer::BpeTokenizer(const std::filesystem::path& path, std::string_view expression)
    : pipeline_(std::make_shared<detail::tokenizers::Pipeline>(detail::tokenizers::read_tokenizer(
          detail::is_folder(path) ? path / detail::tokenizer_name : path, expression))) {}

std::vector<std::int64_t> BpeTokenizer::encode(std::string_view text,
                                               const EncodeOptions& options) const {
  detail::IdList ids;
  if (options.with_template) ids.append(pipeline_->before_text);
  detail::tokenizers::PipelineEncoder encoder(*pipeline_, ids, text.size() / 16);
  detail::Utf8Sanitizer sanitizer;
  encoder.feed(sanitizer.sanitize(text));
  encoder.feed(sanitizer.finish());
  encoder.finish();
  if (options.with_template) ids.append(pipeline_->after_text);
  return {ids.all().begin(), ids.all().end()};
}

std::string BpeTokenizer::decode(std::span<const std::int64_t> ids) const {
  std::vector<std::string> tokens;
  for (const std::int64_t id : ids) {
    if (id < 0 || id >= id_count()) {
      detail::bad_input("cannot decode the id {}: those of '{}' are 0 to {}", id,
                        pipeline_->path.string(), id_count() - 1);
    }
    const std::string& token = pipeline_->token_of_id[static_cast<std::size_t>(id)];
    if (!token.empty()) tokens.push_back(token);
  }
  for (const auto& step : pipeline_->decoders) step(tokens);
  return detail::join_text(tokens, "");
}

std::int64_t BpeTokenizer::id_count() const {
  return std::ssize(pipeline_->token_of_id);
}

std::optional<std::int64_t> BpeTokenizer::id_of(const std::string& token) const {
  return pipeline_->id_of(token);
}

std::optional<std::int64_t> BpeTokenizer::eos() const {
  return detail::tokenizers::read_eos(*pipeline_);
}

}  // namespace weft
