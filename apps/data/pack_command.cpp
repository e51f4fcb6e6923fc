#include "common/json.hpp"
#include "common/packing.hpp"
#include "data/records.hpp"

namespace weft::app {
namespace {

void choose_tokenizer(const std::string& given, PackOptions& pack) {
  const std::string name = upper_case(given);
  const bool is_built_in = name == "WORDS" || name == "WHITESPACE" || name == "BYTES";
  pack.tokenizer = is_built_in ? tokenizer_named(given) : TokenizerKind::bpe;
  pack.tokenizer_file = is_built_in ? "" : given;
  std::error_code ignored;
  if (!is_built_in && !std::filesystem::exists(given, ignored)) {
    bad_input(
        "'{}' is not words, whitespace or bytes, nor the path of a tokenizer.json or its folder",
        given);
  }
}

void warn_of_tables(const Communicator& ranks, const Arguments& inputs) {
  for (const std::string& input : inputs) {
    const std::string name = upper_case(std::filesystem::path(input).filename().string()) + '.';
    if (name.find(".CSV.") == std::string::npos && name.find(".TSV.") == std::string::npos)
      continue;
    return print_warning(ranks, fmt::format("'{}' is read as text; to pack it as records, name its "
                                            "--columns, such as user:key,rating:float",
                                            printable(input)));
  }
}

}  // namespace

ExitStatus data_pack_command(Runtime& runtime, const Arguments& arguments) {
  Arguments inputs;
  std::string folder;
  PackOptions pack;
  bool omits_template = false;
  bool wants_json = false;

  Options options("data pack", "INPUT... --out DIR [options]",
                  "Packs files and folders of text or JSON Lines (plain, gzip or zstd), of "
                  "Parquet, or of tokens.\nWith --columns, packs CSV, TSV, JSON Lines or Parquet "
                  "as records.\nThe ranks share the work, and any number of them gives "
                  "the same bytes. After a stop or a kill,\nthe same command goes on.");
  options.operands(inputs);
  options.required_text("out", "DIR", folder, "the folder to make");
  options.custom(
      "tokenizer", "NAME", [&](const std::string& name) { choose_tokenizer(name, pack); },
      "words: runs of letters, lower-cased (default); whitespace: whatever stands between blanks; "
      "bytes; or the path of a Hugging Face tokenizer.json or a tiktoken file");
  options.custom(
      "expression", "NAME", [&](const std::string& name) { pack.expression = name; },
      "how a tiktoken file cuts text: gpt2, p50k, cl100k, o200k, llama3 or qwen (default: by the "
      "file's name)");
  options.custom(
      "separator", "TOKEN", [&](const std::string& token) { pack.separator = token; },
      "what ends each document, for bytes or a tokenizer.json: eos (default), none, an id or a "
      "token");
  options.flag("no-template", omits_template,
               "leave out what the tokenizer puts around each text, such as <|begin_of_text|>");
  add_text_options(options, pack);
  options.custom(
      "prompt-field", "NAME",
      [&](const std::string& name) {
        pack.prompt_field = name;
        pack.json_lines = pack.json_lines.value_or(true);
      },
      "for fine-tuning: the field that goes before --field, and is masked out of the loss");
  options.integer(
      "row-length", pack.row_length, 2, 1 << 24,
      "keep documents whole, by best fit, in rows of this many tokens: the loader's block size");
  add_token_file_options(options, pack.token_files);
  RecordFlags record_flags;
  record_flags.add_to(options);
  options.integer(
      "chunk-size", pack.chunk_size, 1, std::int64_t{1} << 32U,
      "tokens in each file (default 4194304, or all if they are fewer); or about as many records");
  options.flag("overwrite", pack.overwrite,
               "delete what DIR holds, if it was packed in another way");
  options.flag("json", wants_json, "report as JSON");
  const Communicator& ranks = runtime.world();
  if (!options.parse(ranks, arguments)) return exit_done;
  if (std::optional<RecordPackOptions> records = record_flags.result(options)) {
    records->skip_bad_lines = pack.skip_bad_lines;
    records->chunk_size = pack.chunk_size;
    records->overwrite = pack.overwrite;
    pack_and_report(runtime, inputs, folder, *records, wants_json);
    return exit_done;
  }
  if (!options.was_given("tokenizer") && !options.was_given("format"))
    warn_of_tables(ranks, inputs);
  pack.with_template = !omits_template;
  const bool is_of_words =
      pack.tokenizer == TokenizerKind::words || pack.tokenizer == TokenizerKind::whitespace;
  if (!is_of_words && options.was_given("min-count")) {
    bad_input("--min-count applies to the tokenizers words and whitespace; leave it out");
  }

  const PackReport report =
      pack_with_progress(runtime, {inputs.begin(), inputs.end()}, folder, pack);
  bool has_words = false;  // token files have none, whatever the options say
  ranks.on_first_rank([&] {
    has_words =
        is_of_words && std::filesystem::exists(std::filesystem::path(folder) / "vocabulary.tsv");
  });
  wait_for_stdout(runtime);
  print_result(ranks, wants_json ? as_line({{"folder", folder},
                                            {"tokens", report.tokens},
                                            {"documents", or_null(report.documents)},
                                            {"id_count", report.id_count},
                                            {"separator", or_null(report.separator)},
                                            {"invalid_bytes", report.invalid_bytes},
                                            {"skipped_lines", report.skipped_lines},
                                            {"reused", report.reused},
                                            {"warnings", report.warnings}})
                                 : fmt::format("{} {}: {}\n",
                                               report.reused ? "already packed in" : "packed into",
                                               folder, summary_of(report, has_words)));
  return exit_done;
}

}  // namespace weft::app
