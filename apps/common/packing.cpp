#include "common/packing.hpp"

#include <limits>

namespace weft::app {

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
  return report;
}

std::string summary_of(const PackReport& report) {
  return fmt::format("{} words in {} {}, with a vocabulary of {}", report.words, report.documents,
                     report.documents == 1 ? "document" : "documents", report.vocabulary_size);
}

}  // namespace weft::app
