#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace weft {

class BpeTokenizer;

namespace detail {
namespace tokenizers {
struct Pipeline;
}
const tokenizers::Pipeline& pipeline_of(const BpeTokenizer& tokenizer);
}  // namespace detail

struct EncodeOptions {
  /// Whether to add the tokens that the file's template puts around a text.
  bool with_template = true;
};

/// A Hugging Face tokenizer: BPE, and in spite of the name also Unigram, WordPiece or WordLevel. It
/// gives the ids that the `tokenizers` library does. Copies are cheap, and threads may share one.
/// All calls are local.
class BpeTokenizer {
 public:
  /// From a tokenizer.json, a folder that has one, or a .tiktoken file with its published name. A
  /// stage that is not known is an Error that names it. Truncation and padding are ignored.
  explicit BpeTokenizer(const std::filesystem::path& path);

  /// From a tiktoken file of any name, with the expression of "gpt2", "p50k", "cl100k", "o200k",
  /// "llama3" or "qwen". An empty one is as if none were given.
  BpeTokenizer(const std::filesystem::path& path, std::string_view expression);

  /// A byte that is not UTF-8 is read as U+FFFD.
  [[nodiscard]] std::vector<std::int64_t> encode(std::string_view text,
                                                 const EncodeOptions& options = {}) const;

  /// Special tokens are kept. Ids that cut a character in two give part of its bytes.
  [[nodiscard]] std::string decode(std::span<const std::int64_t> ids) const;

  /// One more than the largest id, added tokens included.
  [[nodiscard]] std::int64_t id_count() const;

  /// Of a token as the file spells it, such as "<|endoftext|>".
  [[nodiscard]] std::optional<std::int64_t> id_of(const std::string& token) const;

  /// The end of a text, by tokenizer_config.json beside the file; or else by the first id in
  /// generation_config.json or config.json. Reads those files.
  [[nodiscard]] std::optional<std::int64_t> eos() const;

 private:
  friend const detail::tokenizers::Pipeline& detail::pipeline_of(const BpeTokenizer& tokenizer);

  std::shared_ptr<const detail::tokenizers::Pipeline> pipeline_;
};

}  // namespace weft
