#include <fmt/core.h>

#include "weft/core/detail/arithmetic.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/io/output/journal.hpp"
#include "weft/core/detail/log.hpp"
#include "weft/core/detail/text/join.hpp"
#include "weft/data/detail/packing/draft/word_ids.hpp"
#include "weft/data/detail/packing/source.hpp"
#include "weft/data/detail/reading/catalogue.hpp"
#include "weft/data/detail/tokenizers/pipeline.hpp"

namespace weft::detail {
namespace {

namespace fs = std::filesystem;

std::int64_t bytes_in(const std::vector<InputShare>& shares) {
  std::int64_t bytes = 0;
  for (const InputShare& share : shares) bytes += share.end - share.begin;
  return bytes;
}

std::vector<InputStats> stats_of(const std::vector<DraftSpan>& spans) {
  std::vector<InputStats> stats;
  for (const DraftSpan& span : spans) join_stats(stats, span.stats);
  return stats;
}

class TextSource final : public PackSource {
 public:
  TextSource(Heartbeat& heartbeat, const Inputs& inputs, const PackOptions& options)
      : heartbeat_(heartbeat),
        inputs_(inputs),
        options_(options),
        encoding_(options, draft_, inputs.are_id_lists) {
    const bool has_text = inputs.has(InputFormat::text);
    if (has_text && !options.prompt_field.empty())
      bad_input("{} has plain text, which has no prompt field; give JSON Lines or Parquet",
                inputs.name);
    if (!encoding_.takes_text() && (has_text || inputs.has(InputFormat::json_lines)))
      bad_input("{} has both text and lists of ids; give a tokenizer.json, or pack them apart",
                inputs.name);
  }

  [[nodiscard]] PackSettings settings() const override {
    PackSettings settings{
        {"tokenizer", encoding_.takes_text() ? std::string(name_of(options_.tokenizer)) : "none"}};
    if (inputs_.has(InputFormat::text)) settings["documents"] = name_of(options_.documents);
    if (inputs_.has(InputFormat::json_lines) || inputs_.has(InputFormat::parquet)) {
      settings["field"] = options_.field;
      settings["skip-bad-lines"] = options_.skip_bad_lines ? "true" : "false";
    }
    if (encoding_.has_words()) {
      settings["min-count"] = std::to_string(options_.min_count);
      if (inputs_.separator) settings["ended-by"] = std::to_string(*inputs_.separator);
    } else {
      settings["separator"] =
          encoding_.separator() ? std::to_string(*encoding_.separator()) : "none";
    }
    if (encoding_.bpe()) {
      settings[tokenizer_name] = pipeline_of(*encoding_.bpe()).checksum;
      settings["template"] = options_.with_template ? "true" : "false";
    }
    if (!options_.prompt_field.empty()) settings["prompt-field"] = options_.prompt_field;
    if (options_.row_length > 0) settings["row-length"] = std::to_string(options_.row_length);
    return settings;
  }

  [[nodiscard]] std::vector<fs::path> files() const override {
    std::vector<fs::path> paths;
    if (inputs_.token_files) {
      for (const StoredFile& file : inputs_.token_files->files) paths.push_back(file.facts.path);
      return paths;
    }
    paths.reserve(inputs_.texts.size());
    for (const TextInput& text : inputs_.texts) paths.push_back(text.path);
    return paths;
  }

  [[nodiscard]] bool can_be_read_twice() const override { return !inputs_.has_pipe; }

  std::vector<SourceRecord> checksum_inputs() override {
    std::vector<DraftSpan> own;
    read_rest("check", {}, false, {nullptr, [&](const InputShare& share, const InputStats& stats) {
                                     own.push_back({share, stats});
                                   }});
    return records_of(stats_of(gather_spans(ranks(), own)), inputs_);
  }

  IdSequence prepare(const ResumableJob& job, PackManifest& manifest, PackReport& report) override {
    const std::vector<DraftSpan> spans = encode(job.scratch());
    const std::vector<InputStats> stats =
        ranks().rank() == 0 ? stats_of(spans) : std::vector<InputStats>();
    manifest.sources = records_of(stats, inputs_);
    report_stats(ranks(), stats, inputs_, options_.tokenizer, report);
    std::int64_t documents = 0;
    std::int64_t largest_id = encoding_.separator().value_or(0);
    for (const DraftSpan& span : spans) {
      documents += span.documents;
      largest_id = std::max(largest_id, span.largest_id);
    }
    IdSequence ids = sequence_of(spans, job.scratch(), draft_type());
    ranks().on_first_rank([&] {
      if (ids.count > 0 || (encoding_.has_words() && report.skipped_lines == 0)) return;
      if (report.warnings.empty()) bad_input("there is no text in {}; give some", inputs_.name);
      bad_input("there is no text in what was read of {}: {}", inputs_.name,
                join_text(report.warnings, ". "));
    });
    if (ranks().rank() == 0)
      std::ranges::copy(encoding_.warnings(), std::back_inserter(report.warnings));
    if (encoding_.has_words())
      return number_words(heartbeat_, job, {spans, own_file_, encoding_.words(), inputs_.name},
                          options_, manifest, report.warnings);

    manifest.documents = documents;
    manifest.separator = encoding_.separator();
    manifest.id_count = encoding_.id_count().value_or(largest_id + 1);
    if (encoding_.takes_text())
      manifest.vocabulary_checksum =
          encoding_.bpe() ? pipeline_of(*encoding_.bpe()).checksum : "bytes";
    ranks().on_first_rank([&] {
      if (encoding_.bpe())
        write_durably(job.output() / tokenizer_name, pipeline_of(*encoding_.bpe()).text);
    });
    ids.has_masks = !options_.prompt_field.empty();
    return ids;
  }

 private:
  [[nodiscard]] const Communicator& ranks() const { return heartbeat_.ranks(); }

  [[nodiscard]] ElementType draft_type() const {
    const bool is_narrow =
        encoding_.id_count().value_or(INT32_MAX) <= 1 << 16 && options_.prompt_field.empty();
    return is_narrow ? ElementType::u16 : ElementType::i32;
  }

  /// Reads what the spans do not cover. Collective.
  void read_rest(const std::string& task, const std::vector<DraftSpan>& finished, bool encodes,
                 const ShareReader::Breaks& breaks) {
    const std::vector<InputShare> shares = own_shares(ranks(), inputs_, finished);
    const std::int64_t total = ranks().all_reduce(bytes_in(shares), Reduction::sum);
    if (!finished.empty() && ranks().rank() == 0)
      note("going on with an earlier launch's work; {} MB of {} are left to read",
           divide_up(total, 1'000'000), inputs_.name);
    heartbeat_.run(task, inputs_.has_pipe ? 0 : total, [&] {
      for (const InputShare& share : shares)
        ShareReader{inputs_, options_, encoding_, heartbeat_}.read(share, encodes, breaks);
    });
  }

  /// Returns the spans of all ranks and launches. Collective.
  std::vector<DraftSpan> encode(const fs::path& scratch) {
    std::vector<DraftSpan> finished = finished_spans(ranks(), scratch, draft_type());
    Journal journal(scratch, "spans");
    std::optional<WordFile> word_file;
    ranks().together([&] {
      draft_.open(scratch, draft_type());
      own_file_ = draft_.name();
      if (encoding_.has_words()) word_file.emplace(scratch / own_file_);
    });
    const auto keep = [&] {
      draft_.sync();
      if (word_file) word_file->update(encoding_.words());
      journal.flush();
    };
    std::vector<DraftSpan> own;
    std::int64_t first = 0;
    std::int64_t documents = 0;
    const auto is_due = [&] { return !inputs_.has_pipe && journal.is_due(); };
    const auto take = [&](const InputShare& share, const InputStats& stats) {
      own.push_back({share, stats, own_file_, first, draft_.size() - first,
                     encoding_.documents() - documents, encoding_.largest_listed_id()});
      first = draft_.size();
      documents = encoding_.documents();
      if (!inputs_.has_pipe) journal.add(encode_span(own.back()));
      if (is_due()) keep();
    };
    try {
      read_rest("pack", finished, true, {is_due, take});
      ranks().together(keep);
    } catch (const Error&) {
      draft_.close();
      throw;
    }
    draft_.close();
    return gather_spans(ranks(), own, std::move(finished));
  }

  Heartbeat& heartbeat_;
  const Inputs& inputs_;
  const PackOptions& options_;
  DraftWriter draft_;
  std::string own_file_;
  Encoding encoding_;
};

}  // namespace

std::unique_ptr<PackSource> text_source(Heartbeat& heartbeat, const Inputs& inputs,
                                        const PackOptions& options) {
  std::unique_ptr<PackSource> source;
  heartbeat.ranks().together([&] {
    if (options.token_files.padding && !inputs.token_files)
      bad_input("{} is text, and padding applies to token files; leave it out", inputs.name);
    source = std::make_unique<TextSource>(heartbeat, inputs, options);
  });
  return source;
}

}  // namespace weft::detail
