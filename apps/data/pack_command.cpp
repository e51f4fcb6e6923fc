#include "common/json.hpp"
#include "common/packing.hpp"

namespace weft::app {

ExitStatus data_pack_command(Runtime& runtime, const Arguments& arguments) {
  Arguments inputs;
  std::string folder;
  PackOptions pack;
  bool wants_json = false;

  Options options("data pack", "INPUT... --out DIR [options]",
                  "Packs text files, plain or gzip, into token files with a vocabulary.");
  options.operands(inputs);
  options.required_text("out", "DIR", folder, "the folder to make");
  add_text_options(options, pack);
  options.integer("chunk-size", pack.chunk_size, 1, std::int64_t{1} << 32U,
                  "tokens in each file (default 4194304, or all if they are fewer)");
  options.flag("overwrite", pack.overwrite, "replace DIR if it was packed in another way");
  options.flag("json", wants_json, "report as JSON");
  if (!options.parse(runtime.world(), arguments)) return exit_done;

  const PackReport report = pack_aloud(runtime, {inputs.begin(), inputs.end()}, folder, pack);
  print_result(runtime.world(),
               wants_json
                   ? as_line({{"folder", folder},
                              {"words", report.words},
                              {"documents", report.documents},
                              {"vocabulary", report.vocabulary_size},
                              {"reused", report.reused},
                              {"warnings", report.warnings}})
                   : fmt::format("{} {}: {}\n", report.reused ? "already packed in" : "packed",
                                 folder, summary_of(report)));
  return exit_done;
}

}  // namespace weft::app
