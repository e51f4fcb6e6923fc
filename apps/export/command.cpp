#include "common/json.hpp"
#include "common/options.hpp"
#include "common/stored_model.hpp"
#include "common/vectors_file.hpp"
#include "export/formats.hpp"
#include "train/report/history.hpp"

namespace weft::app {
namespace {

namespace fs = std::filesystem;

/// The file that an export writes, and the one with its words if it needs that. Local.
class ExportTarget {
 public:
  ExportTarget(fs::path file, VectorsFormat format, bool may_replace)
      : file_(std::move(file)), format_(format), may_replace_(may_replace) {}

  [[nodiscard]] std::optional<std::string> vocabulary() const {
    return holds_words(format_) ? std::nullopt : std::optional(file_.string() + ".vocab");
  }

  void check() const {
    const fs::path folder = fs::absolute(file_).parent_path();
    if (std::error_code ignored; !fs::is_directory(folder, ignored))
      bad_input("there is no folder '{}' to write into; make it", file_.parent_path().string());
    if (file_.filename() == vectors_file_name && !history_of_run(folder).launches.empty()) {
      bad_input("'{}' is for 'weft train' to write when that run ends; choose another name",
                file_.string());
    }
    for (const char* own : {"index-0.bin", "chunk_0000000000.bin", "chunk_0000000000.records"}) {
      if (!fs::exists(folder / "manifest.json") || !fs::exists(folder / own)) continue;
      bad_input("'{}' would lie within a checkpoint or packed data; choose another folder",
                file_.string());
    }
    check_one(file_);
    if (vocabulary()) check_one(*vocabulary());
  }

  void begin(const StoredModel& model) {
    matrix_.emplace(file_).append(header_in(format_, std::ssize(model.words()), model.dim()));
  }

  void append(const StoredModel& model, std::int64_t row, std::span<const float> values) {
    const auto dim = static_cast<std::size_t>(model.dim());
    std::string bytes;
    for (auto word = model.words().begin() + row; !values.empty(); values = values.subspan(dim))
      append_row(format_, bytes, (word++)->text, values.first(dim));
    matrix_->append(bytes);
  }

  void commit(const StoredModel& model) {
    check();
    if (vocabulary()) {
      AtomicFile words(*vocabulary());
      words.append(lines_of_words(model.words()));
      fs::remove(file_);  // or a crash might leave the old rows beside the new words
      words.commit();
    }
    matrix_->commit();
  }

 private:
  void check_one(const fs::path& file) const {
    std::error_code ignored;
    if (!fs::exists(file, ignored)) return;
    if (!fs::is_regular_file(file, ignored))
      bad_input("'{}' is a folder, a pipe or a device; name a file to write", file.string());
    if (!may_replace_)
      bad_input("'{}' is there already; choose another name, or give --overwrite", file.string());
  }

  fs::path file_;
  VectorsFormat format_;
  bool may_replace_;
  std::optional<AtomicFile> matrix_;
};

}  // namespace

ExitStatus export_command(Runtime& runtime, const Arguments& arguments) {
  Arguments operands;
  std::optional<VectorsFormat> given_format;
  bool may_replace = false;
  bool wants_json = false;

  Options options("export", "RUN FILE [options]",
                  "Writes the vectors of a run's newest checkpoint to FILE. The run may be "
                  "finished, stopped or\nstill going. RUN may also be one of its checkpoints, or a "
                  "word2vec file. For npy and safetensors,\nFILE.vocab gets the words, one on each "
                  "line.");
  options.operands(operands);
  options.custom(
      "to", "FORMAT", [&](const std::string& name) { given_format = vectors_format_named(name); },
      "word2vec's binary or text, npy, or safetensors (default: by the extension .bin, .txt or "
      ".vec, .npy, .safetensors)");
  options.flag("overwrite", may_replace, "replace FILE if it is there");
  options.flag("json", wants_json, "report as JSON");
  const Communicator& ranks = runtime.world();
  if (!options.parse(ranks, arguments)) return exit_done;
  if (operands.size() != 2 || operands[1].empty())
    bad_input("give a run and a file to write, as in 'weft export run vectors.npy'");
  const std::string& file = operands[1];
  if (file.ends_with(".gz") || file.ends_with(".zst"))
    bad_input("the name '{}' is that of a compressed file; export, and then compress", file);
  const VectorsFormat format = given_format ? *given_format : vectors_format_by_extension(file);

  ExportTarget target(file, format, may_replace);
  ranks.on_first_rank([&] { target.check(); });
  std::string report;
  with_model_at(runtime, operands[0], [&](const StoredModel& model) {
    ranks.on_first_rank([&] { target.begin(model); });
    model.read(model.tensors().front(), [&](std::int64_t row, std::span<const float> values) {
      ranks.on_first_rank([&] { target.append(model, row, values); });
    });
    ranks.on_first_rank([&] { target.commit(model); });
    report = wants_json ? as_line({{"source", model.source()},
                                   {"target", file},
                                   {"to", name_of(format)},
                                   {"vocabulary", or_null(target.vocabulary())},
                                   {"words", model.words().size()},
                                   {"dim", model.dim()}})
                        : fmt::format("wrote {}{}: {} vectors of {} numbers, from {}\n", file,
                                      target.vocabulary() ? " and " + *target.vocabulary() : "",
                                      model.words().size(), model.dim(), model.source());
  });
  wait_for_stdout(runtime);
  print_result(ranks, report);
  return exit_done;
}

}  // namespace weft::app
