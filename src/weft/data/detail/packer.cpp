#include "weft/data/detail/packer.hpp"

#include <algorithm>

#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/staging.hpp"
#include "weft/data/detail/existing_pack.hpp"
#include "weft/data/detail/formats/vocabulary_file.hpp"
#include "weft/data/detail/splitter.hpp"
#include "weft/data/detail/text_sources.hpp"
#include "weft/data/detail/word_counter.hpp"

// A word's id is its rank by count, which is known only at the end of the text. So the first pass
// writes a *draft*, with words numbered as they first appear, and the second renumbers it.
namespace weft::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t default_chunk_size = std::int64_t{1} << 22U;
constexpr std::size_t draft_block = std::size_t{1} << 19U;
constexpr std::int32_t draft_separator = -1;

void check_options(const PackOptions& options) {
  if (options.min_count < 1) bad_input("min-count is {}; use 1 or more", options.min_count);
  if (options.chunk_size < 0 || options.chunk_size > max_chunk_size) {
    bad_input("chunk-size is {}; use 1 to {}, or 0 for the default", options.chunk_size,
              max_chunk_size);
  }
}

class Packer {
 public:
  Packer(const fs::path& folder, const PackOptions& options)
      : options_(options), staged_(folder), draft_(File::create(staged_.path() / "draft")) {
    manifest_.tokenizer = name_of(options.tokenizer);
    manifest_.document_unit = name_of(options.documents);
    manifest_.min_count = options.min_count;
  }

  void add(TextSources& sources, std::size_t index) {
    Splitter splitter(options_.tokenizer, options_.documents, [this](std::string_view token) {
      numbers_.push_back(token.empty() ? draft_separator : counter_.count(token));
      if (numbers_.size() == draft_block) flush_draft();
    });
    std::string sum = sources.read(index, [&](std::string_view piece) { splitter.feed(piece); });
    splitter.finish();
    flush_draft();
    const fs::path& path = sources.path(index);
    manifest_.sources.push_back({path.filename().string(), std::move(sum)});
    warn(path, splitter.invalid_bytes(), "bytes that are not UTF-8",
         options_.tokenizer == Tokenizer::words
             ? "they count as blanks. If the text has another encoding, convert it with iconv"
             : "they are read as U+FFFD. If the text has another encoding, convert it with iconv");
    warn(path, splitter.long_tokens(), fmt::format("tokens of over {} bytes", max_token_bytes),
         "they are left out");
  }

  const PackManifest& finish(const TextSources& sources, const std::function<void()>& heartbeat) {
    const WordCounter::Ranking ranking = counter_.rank(options_.min_count);
    if (ranking.vocabulary.empty()) refuse_empty_vocabulary(sources.describe());
    manifest_.layout = {options_.chunk_size, std::ssize(ranking.vocabulary)};
    if (options_.chunk_size == 0) manifest_.layout.chunk_size = chunk_size_for(ranking);
    manifest_.vocabulary_checksum = write_vocabulary(staged_.path(), ranking.vocabulary);

    ChunkWriter chunks(staged_.path(), manifest_.layout);
    RunningChecksum fingerprint;
    fingerprint.add(std::as_bytes(std::span(manifest_.vocabulary_checksum)));
    renumber(ranking, [&](std::span<const std::int32_t> ids) {
      heartbeat();
      chunks.append(ids);
      fingerprint.add(std::as_bytes(ids));
      manifest_.tokens += std::ssize(ids);
      manifest_.documents += std::ranges::count(ids, manifest_.layout.separator);
    });
    manifest_.chunks = chunks.finish();
    manifest_.fingerprint = fingerprint.finish();

    remove_file(std::move(draft_));
    write_pack_manifest(staged_.path(), manifest_);
    staged_.commit();
    return manifest_;
  }

  [[nodiscard]] const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  void flush_draft() {
    draft_.append(std::as_bytes(std::span(numbers_)));
    draft_length_ += numbers_.size();
    numbers_.clear();
  }

  /// Passes the final ids to `take`, a block at a time. A document with no word left vanishes.
  template <class Take>
  void renumber(const WordCounter::Ranking& ranking, Take take) {
    const auto separator = static_cast<std::int32_t>(ranking.vocabulary.size());
    std::int32_t previous = separator;
    std::vector<std::int32_t> ids;
    for (std::size_t first = 0; first < draft_length_; first += draft_block) {
      numbers_.resize(std::min(draft_block, draft_length_ - first));
      draft_.read_at(static_cast<std::int64_t>(first * sizeof(std::int32_t)),
                     std::as_writable_bytes(std::span(numbers_)));
      ids.clear();
      for (const std::int32_t number : numbers_) {
        const std::int32_t id = number == draft_separator
                                    ? separator
                                    : ranking.id_of_number.at(static_cast<std::size_t>(number));
        if (id == WordCounter::dropped || (id == separator && previous == separator)) continue;
        ids.push_back(id);
        previous = id;
      }
      take(ids);
    }
  }

  // A small dataset is one file with no padding.
  std::int64_t chunk_size_for(const WordCounter::Ranking& ranking) {
    std::int64_t tokens = 0;
    for (const Word& word : ranking.vocabulary) tokens += word.count;
    if (tokens < default_chunk_size) {
      tokens = 0;
      renumber(ranking, [&](std::span<const std::int32_t> ids) { tokens += std::ssize(ids); });
    }
    return std::min(tokens, default_chunk_size);
  }

  [[noreturn]] void refuse_empty_vocabulary(const std::string& inputs) const {
    if (draft_length_ == 0 && options_.tokenizer == Tokenizer::words) {
      bad_input(
          "there are no words in {}; give some text, or for numeric ids use the tokenizer "
          "'whitespace'",
          inputs);
    }
    if (draft_length_ == 0) bad_input("there are no tokens in {}; give some text", inputs);
    const Word& commonest = *std::ranges::max_element(counter_.words(), {}, &Word::count);
    bad_input(
        "no word in {} occurs {} times (the commonest, '{}', has {}); lower min-count, or give "
        "more text",
        inputs, options_.min_count, commonest.text, commonest.count);
  }

  void warn(const fs::path& path, const Blemishes& blemishes, std::string_view what,
            std::string_view outcome) {
    if (blemishes.count == 0) return;
    warnings_.push_back(fmt::format("'{}' has {} ({} in all, the first on line {}); {}",
                                    path.string(), what, blemishes.count, blemishes.first_line,
                                    outcome));
  }

  const PackOptions& options_;
  StagedDirectory staged_;
  File draft_;
  std::size_t draft_length_ = 0;
  std::vector<std::int32_t> numbers_;
  WordCounter counter_;
  PackManifest manifest_;
  std::vector<std::string> warnings_;
};

PackReport report_on(const PackManifest& manifest, bool reused, std::vector<std::string> warnings) {
  return {reused, manifest.tokens - manifest.documents, manifest.documents,
          manifest.layout.separator, std::move(warnings)};
}

}  // namespace

PackReport pack_locally(const std::vector<fs::path>& inputs, const fs::path& folder,
                        const PackOptions& options, const std::function<void()>& heartbeat) {
  check_options(options);
  if (folder.empty()) bad_input("the name of the folder to pack into is empty; give one");
  const auto sources_for = [&](const char* task) {
    return TextSources(inputs, options.show_progress ? task : "", heartbeat);
  };
  const ExistingPack existing = examine_folder(folder, sources_for("check"), options, heartbeat);
  if (existing.reusable) return report_on(*existing.reusable, true, {});

  TextSources sources = sources_for("pack");
  Packer packer(folder, options);
  for (std::size_t index = 0; index < sources.size(); ++index) packer.add(sources, index);
  PackReport report = report_on(packer.finish(sources, heartbeat), false, packer.warnings());
  if (existing.reason_to_replace) {
    report.warnings.push_back(
        fmt::format("'{}' was packed anew: {}", folder.string(), *existing.reason_to_replace));
  }
  return report;
}

}  // namespace weft::detail
