#include <fmt/core.h>

#include <algorithm>

#include "weft/core/detail/arithmetic.hpp"
#include "weft/core/detail/encoding/checksum.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/text/join.hpp"
#include "weft/data/detail/formats/tokenizer_json.hpp"
#include "weft/data/detail/packing/input_stats.hpp"
#include "weft/data/detail/packing/word_ids.hpp"
#include "weft/data/detail/text/json_lines.hpp"
#include "weft/data/detail/text/text_share.hpp"
#include "weft/data/detail/text/utf8_sanitizer.hpp"

namespace weft::detail {
namespace {

namespace fs = std::filesystem;

/// Some of the stored bytes of one input.
struct Assignment {
  std::size_t input;
  std::int64_t begin;
  std::int64_t end;
};

std::int64_t total_bytes(const Inputs& inputs) {
  std::int64_t total = 0;
  for (const TextInput& text : inputs.texts) total += std::max<std::int64_t>(text.bytes, 1);
  return total;
}

/// A rank takes a slice of all the inputs' bytes. Only rank 0 has the job's pipes.
std::vector<Assignment> assignments_of(const Communicator& ranks, const Inputs& inputs) {
  const int readers = inputs.has_pipe ? 1 : ranks.size();
  if (ranks.rank() >= readers) return {};
  std::int64_t begin = slice_start(total_bytes(inputs), ranks.rank(), readers);
  std::int64_t end = slice_start(total_bytes(inputs), ranks.rank() + 1, readers);
  std::vector<Assignment> assignments;
  for (std::size_t input = 0; input < inputs.texts.size(); ++input) {
    const std::int64_t bytes = std::max<std::int64_t>(inputs.texts[input].bytes, 1);
    if (begin < end && begin < bytes && end > 0) {
      assignments.push_back(
          {input, std::max<std::int64_t>(begin, 0), end < bytes ? end : TextShare::to_the_end});
    }
    begin -= bytes;
    end -= bytes;
  }
  return assignments;
}

class TextSource final : public PackSource {
 public:
  TextSource(Heartbeat& heartbeat, const Inputs& inputs, const PackOptions& options)
      : heartbeat_(heartbeat),
        inputs_(inputs),
        options_(options),
        encoding_(options, spill_file_) {}

  [[nodiscard]] PackSettings settings() const override {
    PackSettings settings{{"tokenizer", std::string(name_of(options_.tokenizer))}};
    if (!std::ranges::all_of(inputs_.texts, &TextInput::is_json_lines)) {
      settings["documents"] = name_of(options_.documents);
    }
    if (std::ranges::any_of(inputs_.texts, &TextInput::is_json_lines)) {
      settings["field"] = options_.field;
      settings["skip-bad-lines"] = options_.skip_bad_lines ? "true" : "false";
    }
    if (has_words()) {
      settings["min-count"] = std::to_string(options_.min_count);
    } else {
      settings["separator"] =
          encoding_.separator() ? std::to_string(*encoding_.separator()) : "none";
    }
    if (encoding_.bpe()) {
      settings[tokenizer_name] = model_of(*encoding_.bpe()).checksum;
      settings["template"] = options_.with_template ? "true" : "false";
    }
    return settings;
  }

  [[nodiscard]] std::vector<fs::path> files() const override {
    std::vector<fs::path> paths;
    paths.reserve(inputs_.texts.size());
    for (const TextInput& text : inputs_.texts) paths.push_back(text.path);
    return paths;
  }

  [[nodiscard]] bool can_be_read_twice() const override { return !inputs_.has_pipe; }

  std::vector<SourceRecord> checksum_inputs() override {
    const auto only_read = [&](const Assignment& assignment, InputStats& stats) {
      TextShare share = share_of(assignment);
      read(share, stats, [](std::string_view) {});
    };
    return records_of(for_own_shares("check", only_read), inputs_);
  }

  Part prepare(const fs::path& folder, PackManifest& manifest, PackReport& report) override {
    const Communicator& ranks = heartbeat_.ranks();
    ranks.together([&] { spill_file_.open(folder / fmt::format("draft-{}", ranks.rank())); });
    const std::vector<InputStats> stats = for_own_shares(
        "pack",
        [&](const Assignment& assignment, InputStats& found) { encode(assignment, found); });
    manifest.sources = records_of(stats, inputs_);
    report_stats(ranks, stats, inputs_, options_.tokenizer, report);
    const std::int64_t documents = ranks.all_reduce(encoding_.documents(), Reduction::sum);
    ranks.on_first_rank([&] {
      if (documents > 0 || (has_words() && report.skipped_lines == 0)) return;
      if (report.warnings.empty()) bad_input("there is no text in {}; give some", inputs_.name);
      bad_input("there is no text in what was read of {}: {}", inputs_.name,
                join_text(report.warnings, ". "));
    });
    if (ranks.rank() == 0)
      std::ranges::copy(encoding_.warnings(), std::back_inserter(report.warnings));
    if (has_words()) {
      return number_words(heartbeat_, spill_file_, encoding_.words(), options_, inputs_.name,
                          folder, manifest, report.warnings);
    }

    manifest.documents = documents;
    manifest.separator = encoding_.separator();
    manifest.id_count = encoding_.bpe() ? encoding_.bpe()->id_count() : 257;
    manifest.vocabulary_checksum = encoding_.bpe() ? model_of(*encoding_.bpe()).checksum : "bytes";
    ranks.on_first_rank([&] {
      if (encoding_.bpe()) write_durably(folder / tokenizer_name, model_of(*encoding_.bpe()).text);
    });
    return {spill_file_.size(), [this](const TakeIds& take) {
              std::vector<std::int64_t> wide;
              spill_file_.read([&](const std::vector<std::int32_t>& ids) {
                wide.assign(ids.begin(), ids.end());
                take(wide);
              });
            }};
  }

  void clean_up() override { spill_file_.remove(); }

 private:
  [[nodiscard]] bool has_words() const {
    return options_.tokenizer == TokenizerKind::words ||
           options_.tokenizer == TokenizerKind::whitespace;
  }

  std::vector<InputStats> for_own_shares(
      const std::string& task, const std::function<void(const Assignment&, InputStats&)>& work) {
    std::vector<InputStats> own;
    heartbeat_.run(task, inputs_.has_pipe ? 0 : total_bytes(inputs_), [&] {
      for (const Assignment& assignment : assignments_of(heartbeat_.ranks(), inputs_)) {
        work(assignment, own.emplace_back(InputStats{static_cast<std::int64_t>(assignment.input)}));
      }
    });
    return gather_stats(heartbeat_.ranks(), own);
  }

  [[nodiscard]] TextShare share_of(const Assignment& assignment) const {
    const TextInput& input = inputs_.texts[assignment.input];
    Cuts cuts{"\n"};
    if (!input.is_json_lines) {
      if (options_.documents != Documents::line) {
        cuts.after = options_.documents == Documents::paragraph ? "\n\n" : "";
      }
      cuts.between_words = encoding_.encoder().can_cut_before_space();
    }
    return {input.path, assignment.begin, assignment.end, cuts,
            [this](std::int64_t bytes) { heartbeat_.advance(bytes); }};
  }

  /// Passes the share to `take` in whole characters.
  void read(TextShare& share, InputStats& stats,
            const std::function<void(std::string_view)>& take) const {
    Utf8Sanitizer sanitizer(options_.tokenizer == TokenizerKind::bytes);
    share.read([&](std::string_view part) {
      stats.crc = crc_of(part, stats.crc);
      stats.bytes += std::ssize(part);
      take(sanitizer.sanitize(part));
    });
    take(sanitizer.finish());
    stats.invalid_bytes = sanitizer.invalid_bytes();
    stats.nuls = sanitizer.nuls();
    stats.line_ends = sanitizer.line_ends();
  }

  void encode(const Assignment& assignment, InputStats& stats) {
    TextShare share = share_of(assignment);
    if (inputs_.texts[assignment.input].is_json_lines) {
      JsonLinesScanner scanner(options_.field, encoding_,
                               [&](std::int64_t line, const std::string& fault) {
                                 if (!options_.skip_bad_lines) refuse_line(assignment, line, fault);
                                 if (stats.bad_lines.count == 0) stats.first_fault = fault;
                                 stats.bad_lines.note(line);
                               });
      read(share, stats, [&](std::string_view text) { scanner.feed(text); });
      scanner.finish();
      const FaultCount& halves = scanner.lone_surrogates();
      stats.invalid_bytes.note(halves.first_line, halves.count);
      stats.repeated_fields = scanner.repeated_fields();
    } else {
      if (share.is_inside()) encoding_.enter_document();
      TextScanner scanner(options_.documents, encoding_, share.is_inside());
      bool is_at_start = assignment.begin == 0 && !options_.json_lines;
      read(share, stats, [&](std::string_view text) {
        if (!text.empty() && std::exchange(is_at_start, false))
          stats.starts_as_json = text.starts_with("{\"");
        scanner.feed(text);
      });
      if (share.is_inside()) encoding_.leave_document(stats.line_ends + 1);
      encoding_.end_document(stats.line_ends + 1);
    }
    stats.overlong = encoding_.take_overlong();
  }

  // The lines before a share are counted only now that they are needed.
  [[noreturn]] void refuse_line(const Assignment& assignment, std::int64_t line,
                                const std::string& fault) const {
    if (assignment.begin > 0) {
      share_of({assignment.input, 0, assignment.begin}).read([&](std::string_view text) {
        line += std::ranges::count(text, '\n');
      });
    }
    bad_input(
        "'{}', line {}: {}. Mend it, or name the right field, or leave out all such lines with "
        "skip-bad-lines",
        inputs_.texts[assignment.input].path.string(), line, fault);
  }

  Heartbeat& heartbeat_;
  const Inputs& inputs_;
  const PackOptions& options_;
  SpillFile spill_file_;
  Encoding encoding_;
};

}  // namespace

std::unique_ptr<PackSource> text_source(Heartbeat& heartbeat, const Inputs& inputs,
                                        const PackOptions& options) {
  std::unique_ptr<PackSource> source;
  heartbeat.ranks().together([&] {
    if (options.token_files.padding)
      bad_input("{} is text, and padding applies to token files; leave it out", inputs.name);
    source = std::make_unique<TextSource>(heartbeat, inputs, options);
  });
  return source;
}

}  // namespace weft::detail
