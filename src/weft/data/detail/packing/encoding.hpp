#pragma once

#include <memory>
#include <optional>

#include "weft/data/bpe.hpp"
#include "weft/data/detail/packing/spill_file.hpp"
#include "weft/data/detail/packing/word_numbers.hpp"
#include "weft/data/detail/text/documents.hpp"
#include "weft/data/detail/text/text_encoder.hpp"
#include "weft/data/pack.hpp"

namespace weft::detail {

/// Nothing unless the text is all digits.
std::optional<std::int64_t> id_spelt(std::string_view text);

/// Encodes documents into a spill file, with the tokenizer and the separator that the options name.
/// Words get their `WordNumbers`, which are not yet their ids.
class Encoding final : public DocumentSink {
 public:
  /// Stands for the separator of words, whose id is known only at the end.
  static constexpr std::int32_t spilt_separator = -1;

  Encoding(const PackOptions& options, SpillFile& spill_file);

  void add(std::string_view text, std::int64_t line) override;
  void end_document(std::int64_t line) override;
  void drop_document() override;

  /// For a document that another rank began, or will end.
  void enter_document() { start_ = spill_file_.size(); }
  void leave_document(std::int64_t line);

  /// Of all since the last call.
  FaultCount take_overlong() { return std::exchange(overlong_, {}); }

  [[nodiscard]] const TextEncoder& encoder() const { return *encoder_; }
  [[nodiscard]] const std::optional<BpeTokenizer>& bpe() const { return bpe_; }
  [[nodiscard]] const WordNumbers& words() const { return words_; }
  [[nodiscard]] std::optional<std::int32_t> separator() const { return separator_; }
  [[nodiscard]] std::int64_t documents() const { return documents_; }
  [[nodiscard]] const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  void choose_separator(const std::string& given, std::int64_t id_count);
  void note_overlong(std::int64_t line);

  SpillFile& spill_file_;
  std::optional<BpeTokenizer> bpe_;
  WordNumbers words_;
  std::unique_ptr<TextEncoder> encoder_;
  std::optional<std::int32_t> separator_;
  std::vector<std::int32_t> before_;
  std::vector<std::int32_t> after_;
  std::optional<std::int64_t> start_;  // of the open document, in the spill file
  std::int64_t documents_ = 0;
  std::int64_t overlong_noted_ = 0;
  FaultCount overlong_;
  std::vector<std::string> warnings_;
};

}  // namespace weft::detail
