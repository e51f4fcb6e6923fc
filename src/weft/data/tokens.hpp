#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "weft/comm/communicator.hpp"
#include "weft/core/verify_options.hpp"

namespace weft {

class Tokens;

namespace detail {
struct Catalogue;

/// Some consecutive tokens of a catalogue's.
struct TokenRange {
  std::shared_ptr<const Catalogue> catalogue;
  std::int64_t first = 0;
  std::int64_t count = 0;
};

const TokenRange& range_of(const Tokens& tokens);
Tokens tokens_of(TokenRange range);
}  // namespace detail

/// A vocabulary entry. Its id is its position, and the most frequent word comes first.
struct Word {
  std::string text;
  std::int64_t count = 0;
};

struct TokenFile {
  enum class Format { litpkds, megatron, llmc, npy, bare, litdata };

  std::filesystem::path path;
  Format format = Format::bare;
  ElementType type = ElementType::u16;
  std::int64_t tokens = 0;
  std::int64_t padding = 0;               ///< Stored after the tokens.
  std::optional<std::int64_t> documents;  ///< Where Megatron's or litData's index tells.
};

std::string_view name_of(TokenFile::Format format);

struct TokensOptions {
  /// Of files that have no header. Without it they are refused.
  std::optional<ElementType> type = std::nullopt;

  /// lit-gpt does not record where the padding of a series' last file begins. It is taken to be the
  /// final run of this id (none, if negative); by default, a final run of two or more equal ids.
  std::optional<std::int64_t> padding = std::nullopt;
};

/// A dataset: one sequence of token ids, from any number of files, without their padding. Copies
/// are cheap, and threads may share one. All calls but `verify` are local.
class Tokens {
 public:
  [[nodiscard]] std::int64_t size() const { return range_.count; }

  /// Fills `ids` from position `first` on. An id that cannot be right is an Error.
  void read(std::int64_t first, std::span<std::int64_t> ids) const;

  /// `count` tokens from position `first` on, as a dataset of their own.
  [[nodiscard]] Tokens slice(std::int64_t first, std::int64_t count) const;

  /// The tokens to train on, and the last `fraction` of them all, which is held out. Data that
  /// has whole documents in rows is cut between two rows.
  [[nodiscard]] std::pair<Tokens, Tokens> split(double fraction) const;

  /// Tells datasets apart, wherever they lie. For a packed folder it covers every id and the
  /// vocabulary; for other files, their lengths and about 16 MiB of samples.
  [[nodiscard]] std::string fingerprint() const;

  // The rest is about the whole dataset, also for a slice.

  [[nodiscard]] std::vector<TokenFile> files() const;

  /// What packed folders record and other files do not: the id that ends each document, a number
  /// above every id, the number of documents, and the tokenizer's name.
  [[nodiscard]] std::optional<std::int64_t> separator() const;
  [[nodiscard]] std::optional<std::int64_t> id_count() const;
  [[nodiscard]] std::optional<std::int64_t> documents() const;
  [[nodiscard]] std::optional<std::string> tokenizer() const;

  /// Of a pack with whole documents in rows. A Loader takes it as its `block_size`.
  [[nodiscard]] std::optional<std::int64_t> row_length() const;

  /// Of text that was packed as `words` or `whitespace`. The separator is the id after the last.
  [[nodiscard]] std::vector<Word> read_vocabulary() const;

  /// The text of some ids, by the tokenizer that a packed folder keeps.
  [[nodiscard]] std::string decode(std::span<const std::int64_t> ids) const;

  /// Reads everything, and checks every id, checksum and index. Returns the largest id.
  /// Collective: the ranks share the work.
  // NOLINTNEXTLINE(modernize-use-nodiscard)
  std::int64_t verify(const Communicator& ranks, const VerifyOptions& options = {}) const;

 private:
  friend const detail::TokenRange& detail::range_of(const Tokens& tokens);
  friend Tokens detail::tokens_of(detail::TokenRange range);
  explicit Tokens(detail::TokenRange range) : range_(std::move(range)) {}

  detail::TokenRange range_;
};

/// One part of a mix. Only the ratios of the weights matter.
struct WeightedTokens {
  Tokens tokens;
  double weight = 1;
};

using Mix = std::vector<WeightedTokens>;

/// Opens a packed folder; a LITPKDS, llm.c, .npy or bare file; Megatron's .bin, .idx or their
/// prefix; a folder of litData's, in the order of its index; or a folder of such files, in the
/// order of their names. Checks every header and size. Local.
Tokens open_tokens(const std::filesystem::path& path, const TokensOptions& options = {});

/// The same for several paths, one after another. Collective: the ranks share the checking.
Tokens open_tokens(const Communicator& ranks, const std::vector<std::filesystem::path>& paths,
                   const TokensOptions& options = {});

}  // namespace weft
