#include "common/packing.hpp"

#include <charconv>
#include <limits>

namespace weft::app {
namespace {

bool looks_wrapped(const PackReport& report, const PackOptions& options) {
  const std::int64_t documents = report.documents.value_or(0);
  return options.tokenizer == TokenizerKind::words && options.documents == Documents::line &&
         documents > 1000 && report.tokens < 13 * documents;
}

/// Such as "u16" or numpy's "uint16".
ElementType type_named(const std::string& given) {
  std::string name = upper_case(given);
  if (name.starts_with("UINT")) name.erase(1, 3);
  if (name.starts_with("INT")) name.erase(1, 2);
  const std::optional<ElementType> type = element_type_named(name);
  if (!type) bad_input("'{}' is not a type; use u8, u16, i32, u32 or i64", given);
  return *type;
}

std::int64_t padding_named(const std::string& given) {
  if (upper_case(given) == "NONE") return -1;
  std::int64_t id = -1;
  const char* const end = given.data() + given.size();
  if (std::from_chars(given.data(), end, id).ptr != end || id < 0) {
    bad_input("'{}' is not an id; give one, or none", given);
  }
  return id;
}

}  // namespace

void add_text_options(Options& options, PackOptions& pack) {
  options.custom(
      "documents", "UNIT",
      [&pack](const std::string& name) { pack.documents = documents_named(name); },
      "a document of plain text is a line (default); a paragraph, for prose with wrapped lines; or "
      "a file");
  options.custom(
      "format", "NAME",
      [&pack](const std::string& given) {
        const std::string name = upper_case(given);
        if (name != "TEXT" && name != "JSONL") bad_input("'{}' is neither text nor jsonl", given);
        pack.json_lines = name == "JSONL";
      },
      "text or jsonl (default: jsonl for .jsonl, .ndjson and .json files, or with --field)");
  options.custom(
      "field", "NAME",
      [&pack](const std::string& name) {
        pack.field = name;
        pack.json_lines = pack.json_lines.value_or(true);
      },
      "the member of each JSON line, or the Parquet column, that has the text (default text)");
  options.flag("skip-bad-lines", pack.skip_bad_lines,
               "count and leave out lines that are not JSON or lack the field");
  options.integer("min-count", pack.min_count, 1, std::numeric_limits<std::int64_t>::max(),
                  "leave out words that are rarer than this");
}

void add_token_file_options(Options& options, TokensOptions& tokens) {
  options.custom(
      "type", "TYPE", [&tokens](const std::string& name) { tokens.type = type_named(name); },
      "of token files without a header, such as u16");
  options.custom(
      "padding", "ID", [&tokens](const std::string& id) { tokens.padding = padding_named(id); },
      "the id that fills up lit-gpt's last files, or none (default: any final run of equal ids)");
}

PackReport pack_with_progress(const Runtime& runtime,
                              const std::vector<std::filesystem::path>& inputs,
                              const std::filesystem::path& folder, PackOptions options) {
  options.show_progress = true;
  options.should_stop = [&runtime] { return runtime.stop_requested(); };
  PackReport report = pack_dataset(runtime.world(), inputs, folder, options);
  for (const std::string& warning : report.warnings) {
    print_warning(runtime.world(), warning);
  }
  if (!report.reused && looks_wrapped(report, options)) {
    print_note(runtime.world(),
               "the documents are short; if this is prose with wrapped lines, --documents "
               "paragraph gives better vectors");
  }
  return report;
}

std::string summary_of(const PackReport& report, bool has_words) {
  const std::int64_t documents = report.documents.value_or(0);
  const std::string within =
      report.documents ? fmt::format(" in {} document{}", documents, documents == 1 ? "" : "s")
                       : "";
  if (has_words) {
    return fmt::format("{} words{}, with a vocabulary of {}", report.tokens - documents, within,
                       report.id_count - 1);
  }
  return fmt::format(
      "{} tokens{}, with {} ids and {}", report.tokens, within, report.id_count,
      report.separator ? fmt::format("the separator {}", *report.separator) : "no separator");
}

}  // namespace weft::app
