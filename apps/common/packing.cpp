#include "common/packing.hpp"

#include <limits>

namespace weft::app {
namespace {

bool looks_wrapped(const PackReport& report, const PackOptions& options) {
  return options.tokenizer == Tokenizer::words && options.documents == Documents::line &&
         report.documents > 1000 && report.words < 12 * report.documents;
}

}  // namespace

void add_text_options(Options& options, PackOptions& pack) {
  options.custom(
      "tokenizer", "NAME",
      [&pack](const std::string& name) { pack.tokenizer = tokenizer_named(name); },
      "words: runs of letters, lower-cased (default); whitespace: whatever stands between blanks, "
      "such as item or node ids");
  options.custom(
      "documents", "UNIT",
      [&pack](const std::string& name) { pack.documents = documents_named(name); },
      "where context windows stop: line (default); paragraph, for prose with wrapped lines; file");
  options.integer("min-count", pack.min_count, 1, std::numeric_limits<std::int64_t>::max(),
                  "leave out words that are rarer than this");
}

PackReport pack_aloud(const Runtime& runtime, const std::vector<std::filesystem::path>& inputs,
                      const std::filesystem::path& folder, PackOptions options) {
  options.show_progress = true;
  options.should_stop = [&runtime] { return runtime.stop_requested(); };
  PackReport report = pack_text(runtime.world(), inputs, folder, options);
  for (const std::string& warning : report.warnings) {
    print_note(runtime.world(), "weft: warning: " + warning);
  }
  if (!report.reused && looks_wrapped(report, options)) {
    print_note(runtime.world(),
               "the lines are short, and each is a document; if this is prose with wrapped lines, "
               "--documents paragraph gives better vectors");
  }
  return report;
}

std::string summary_of(const PackReport& report) {
  return fmt::format("{} words in {} {}, with a vocabulary of {}", report.words, report.documents,
                     report.documents == 1 ? "document" : "documents", report.vocabulary_size);
}

}  // namespace weft::app
