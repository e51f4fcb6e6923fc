#pragma once

#include <memory>
#include <optional>

#include "weft/data/bpe.hpp"
#include "weft/data/detail/packing/draft/draft_writer.hpp"
#include "weft/data/detail/text/documents.hpp"
#include "weft/data/detail/text/text_encoder.hpp"
#include "weft/data/detail/text/word_numbers.hpp"
#include "weft/data/pack.hpp"

namespace weft::detail {

/// Nothing unless the text is all digits.
std::optional<std::int64_t> id_spelt(std::string_view text);

/// Encodes documents into a draft, with the tokenizer and the separator that the options name.
/// Words get their `WordNumbers`, which are not yet their ids.
class Encoding final : public DocumentSink {
 public:
  /// Stands for the separator of words, whose id is known only at the end.
  static constexpr std::int32_t spilt_separator = -1;

  /// Lists of ids need no tokenizer.
  Encoding(const PackOptions& options, DraftWriter& draft, bool takes_only_ids);

  void add(std::string_view text, std::int64_t line) override;
  void end_document(std::int64_t line) override;
  void drop_document() override;
  void add_prompt(std::string_view text, std::int64_t line) override;

  /// More of the current document, which gets no template. They are below `id_count`.
  void add_ids(std::span<const std::int64_t> ids, bool is_prompt);

  /// One more word of the current document: the id's digits.
  void add_item(std::int64_t id, bool is_unsigned);

  /// For a document that another rank began, or will end.
  void enter_document() { start_ = draft_.size(); }
  void leave_document(std::int64_t line);

  /// Of all since the last call.
  FaultCount take_overlong() { return std::exchange(overlong_, {}); }

  [[nodiscard]] bool takes_text() const { return has_words_ || id_count_; }
  [[nodiscard]] bool takes_ids() const { return !has_words_; }
  [[nodiscard]] bool has_words() const { return has_words_; }

  /// Nothing for words, and for ids without a tokenizer.
  [[nodiscard]] std::optional<std::int64_t> id_count() const { return id_count_; }
  [[nodiscard]] std::int64_t largest_listed_id() const { return largest_listed_id_; }

  [[nodiscard]] const TextEncoder& encoder() const { return *encoder_; }
  [[nodiscard]] const std::optional<BpeTokenizer>& bpe() const { return bpe_; }
  [[nodiscard]] WordNumbers& words() { return words_; }
  [[nodiscard]] std::optional<std::int32_t> separator() const { return separator_; }
  [[nodiscard]] std::int64_t documents() const { return documents_; }
  [[nodiscard]] const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  void choose_separator(const std::string& given);
  void open_document(bool with_template);
  void mask_from(std::size_t first);
  void note_overlong(std::int64_t line);

  DraftWriter& draft_;
  bool has_prompts_;  // then a document stays in the draft's tail until it ends
  bool has_words_ = false;
  std::optional<std::int64_t> id_count_;
  std::optional<BpeTokenizer> bpe_;
  WordNumbers words_;
  std::unique_ptr<TextEncoder> encoder_;
  std::optional<std::int32_t> separator_;
  std::vector<std::int32_t> before_;
  std::vector<std::int32_t> after_;             // with the separator
  std::optional<std::int64_t> start_;           // of the open document, in the draft
  std::optional<std::int64_t> last_listed_id_;  // if the open document ends with a list
  std::int64_t largest_listed_id_ = 0;
  std::int64_t documents_ = 0;
  std::int64_t overlong_noted_ = 0;
  FaultCount overlong_;
  std::vector<std::string> warnings_;
};

}  // namespace weft::detail
