#include "weft/data/detail/reading/lexicon.hpp"

#include "weft/core/detail/fail.hpp"
#include "weft/data/bpe.hpp"
#include "weft/data/detail/formats/token_file.hpp"
#include "weft/data/detail/formats/vocabulary_file.hpp"
#include "weft/data/detail/tokenizers/pipeline.hpp"

namespace weft::detail {
namespace {

using Ids = std::span<const std::int64_t>;

// In both, the separator becomes a line end.
std::string as_bytes(Ids ids) {
  std::string text;
  for (const std::int64_t id : ids) text += id < 256 ? static_cast<char>(id) : '\n';
  return text;
}

std::string as_words(const std::vector<Word>& words, Ids ids) {
  std::string text;
  for (const std::int64_t id : ids) {
    const bool is_word = id < std::ssize(words);
    if (is_word && !text.empty() && text.back() != '\n') text += ' ';
    text += is_word ? std::string_view(words[static_cast<std::size_t>(id)].text) : "\n";
  }
  return text;
}

}  // namespace

Lexicon::Lexicon(std::filesystem::path folder, const PackManifest& manifest)
    : folder_(std::move(folder)),
      tokenizer_(tokenizer_named(manifest.settings.at("tokenizer"))),
      id_count_(manifest.id_count),
      checksum_(manifest.vocabulary_checksum) {}

std::vector<Word> Lexicon::read_words() const {
  if (tokenizer_ != TokenizerKind::words && tokenizer_ != TokenizerKind::whitespace) {
    bad_input("'{}' was packed as {}, and has no list of words; pack it as words or whitespace",
              folder_.string(), tokenizer());
  }
  return read_vocabulary(folder_, id_count_ - 1, checksum_);
}

Lexicon::Decode Lexicon::load() const {
  if (tokenizer_ == TokenizerKind::bytes) return as_bytes;
  if (tokenizer_ != TokenizerKind::bpe) {
    return [words = read_words()](Ids ids) { return as_words(words, ids); };
  }
  const BpeTokenizer bpe(folder_ / tokenizer_name);
  if (pipeline_of(bpe).checksum != checksum_) {
    file_is_damaged(folder_ / tokenizer_name, "it fails its checksum");
  }
  return [bpe](Ids ids) { return bpe.decode(ids); };
}

std::string Lexicon::decode(Ids ids) const {
  for (const std::int64_t id : ids) {
    if (id >= 0 && id < id_count_) continue;
    bad_input("cannot decode the id {}: those of '{}' are 0 to {}", id, folder_.string(),
              id_count_ - 1);
  }
  {
    const std::lock_guard lock(loading_);
    if (!decode_) decode_ = load();
  }
  return decode_(ids);
}

void Lexicon::verify() const {
  try {
    static_cast<void>(load());
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::input) throw;
    damaged("{}", error.what());
  }
}

void Lexicon::copy_to(const std::filesystem::path& folder) const {
  const std::string_view name = lexicon_file_of(tokenizer());
  if (!name.empty()) copy_durably(File::open(folder_ / name, Error::Kind::damaged), folder / name);
}

}  // namespace weft::detail
