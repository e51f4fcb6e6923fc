#include <algorithm>
#include <limits>

#include "common/comm_options.hpp"
#include "common/json.hpp"
#include "common/local_tier.hpp"
#include "common/packing.hpp"
#include "train/edge_list_warning.hpp"
#include "train/training.hpp"

namespace weft::app {
namespace {

namespace fs = std::filesystem;
using Ending = TrainingReport::Ending;

struct TrainArguments {
  std::string data;
  std::string out;
  std::string mesh = "ep=rest";
  MeshOptions placement;
  CommOptions comm;
  PackOptions pack;
  Recipe recipe;
  Start start;
  Launch launch;
  std::int64_t keep_last = CheckpointsOptions().keep_last;
  std::int64_t keep_every = 0;
  CheckpointsOptions saving;
  std::int64_t flush_every = saving.flush_every;
  bool wants_json = false;
};

void declare_options(Options& options, TrainArguments& into) {
  constexpr std::int64_t any = std::numeric_limits<std::int64_t>::max();
  Recipe& recipe = into.recipe;
  options.required_text(
      "data", "PATH", into.data,
      "a file of text or JSON Lines (plain, gzip or zstd), of Parquet or of ids, or a folder from "
      "'weft data pack'");
  options.required_text("out", "DIR", into.out, "the run's folder");
  options.text("from", "RUN", into.start.from,
               "start from this run, checkpoint or word2vec file. A run also gives the defaults of "
               "--dim, --window, --negatives and --sample");
  options.custom(
      "tokenizer", "NAME",
      [&](const std::string& name) {
        const bool is_known = upper_case(name) == "WORDS" || upper_case(name) == "WHITESPACE";
        if (!is_known) bad_input("'{}' gives no words to train on; use words or whitespace", name);
        into.pack.tokenizer = tokenizer_named(name);
      },
      "words: runs of letters, lower-cased (default); whitespace: whatever stands between blanks, "
      "such as item or node ids (default for data that has only whole numbers)");
  add_text_options(options, into.pack);
  add_token_file_options(options, into.pack.token_files);
  options.text("separator", "ID", into.pack.separator,
               "the id that ends a sequence in token files, or fills up their rows");
  options.integer("dim", recipe.dim, 1, max_dim, "numbers in a vector");
  options.integer("epochs", recipe.epochs, 1, 1'000'000, "passes over the data");
  options.integer("window", recipe.window, 1, max_window, "the farthest context word");
  options.integer("negatives", recipe.negatives, 1, max_negatives, "negatives for each context");
  options.number("sample", recipe.sample, 0, 1,
                 "thin out words more frequent than this; 0 for none");
  options.number("rate", recipe.rate, 1e-9, 1e30,
                 "the peak learning rate; it then falls evenly to 0");
  options.integer(
      "batch", recipe.batch, 1, 1 << 20,
      "blocks of 256 tokens in a step, over all ranks (default: by the run's length, from 1 "
      "to 4096)");
  options.integer("seed", recipe.seed, 0, any, "decides every random choice");
  options.number("held-out", recipe.held_out, 0, 0.5,
                 "do not train on this share at the end of the data, and report the loss on it");
  options.integer("held-out-every", into.launch.held_out_every, 1, any,
                  "steps between those reports (default: a tenth of the run)");
  options.text("mesh", "SHAPE", into.mesh,
               "tables are sharded over ep ranks, in dp copies, as in dp=2,ep=4");
  add_mesh_options(options, into.placement);
  add_comm_options(options, into.comm);
  options.integer("checkpoint-every", into.launch.checkpoint_every, 1, any,
                  "steps between checkpoints (default: every 10 s, or 2 s with a local folder; or "
                  "rarer to cost under 2%)");
  options.integer("keep-last", into.keep_last, 0, 1'000'000,
                  "checkpoints to keep; 0 for all. Later launches keep as many");
  options.integer("keep-every", into.keep_every, 0, any,
                  "also keep those whose step is a multiple of this; 0 for none");
  options.flag("sync-checkpoints", into.launch.waits_for_saves,
               "wait for each save, and so need no second copy of the tables");
  add_local_dir_option(options, into.saving.local_dir,
                       "save to this folder of each node's own, with a copy on another node");
  options.integer("flush-every", into.flush_every, 0, std::numeric_limits<int>::max(),
                  "copy every Nth local checkpoint to --out, and the last; 0 for only the last");
  options.flag("parity", into.saving.parity,
               "keep parity in place of copies of local checkpoints, which takes less space");
  options.flag("incremental", into.saving.incremental, "save only the rows that have changed");
  options.integer("stop-after", into.launch.stop_after, 0, any,
                  "save and exit 0 after this many steps of this launch; 0 for never");
  options.flag("json", into.wants_json, "report as JSON");
}

/// Refuses the options that would do nothing without one.
bool uses_local_tier(const Communicator& ranks, const Options& options,
                     const CheckpointsOptions& saving) {
  if (has_local_dir(ranks, saving.local_dir)) return true;
  if (!saving.parity && !options.was_given("flush-every")) return false;
  bad_input(
      "--{} applies to checkpoints in a local folder; give --local-dir, or set WEFT_LOCAL_DIR",
      saving.parity ? "parity" : "flush-every");
}

/// The user's axes, with "dp" or "ep" added at size 1 if it was left out.
Mesh make_mesh(const Runtime& runtime, const std::string& shape, const MeshOptions& placement) {
  std::vector<Axis> axes = Layout(parse_axes(shape), runtime.world().size()).axes();
  for (const Axis& axis : axes) {
    if (axis.name == "dp" || axis.name == "ep" || axis.size == 1) continue;
    bad_input("mesh: training has no use for the axis '{}' in {}; use ep (shards) and dp (copies)",
              axis.name, shape);
  }
  for (const char* name : {"dp", "ep"}) {
    if (std::ranges::find(axes, name, &Axis::name) == axes.end())
      axes.insert(axes.begin(), {name, 1});
  }
  return {runtime, axes, placement};
}

/// Nothing if --data has yet to be packed as words: a file, or a folder of ids. Refuses a path that
/// cannot be read.
std::optional<Tokens> packed_words(const Communicator& ranks, const Options& options,
                                   const TrainArguments& given) {
  const std::string& data = given.data;
  bool is_folder = false;
  ranks.on_first_rank([&] {
    std::error_code error;
    is_folder = fs::is_directory(data, error);
    if (std::error_code ignored; error && !fs::exists(data + ".idx", ignored))  // Megatron's prefix
      bad_input("cannot read '{}': {}; check the path", data, error.message());
  });
  if (!ranks.any(is_folder)) return std::nullopt;
  Tokens tokens = open_tokens(ranks, {data}, given.pack.token_files);
  const std::optional<std::string> tokenizer = tokens.tokenizer();
  const bool has_words = tokenizer == "words" || tokenizer == "whitespace";
  if (!tokenizer || (!has_words && given.pack.tokenizer == TokenizerKind::whitespace))
    return std::nullopt;
  for (const char* name : {"tokenizer", "documents", "format", "field", "skip-bad-lines",
                           "min-count", "type", "padding", "separator"}) {
    if (!options.was_given(name)) continue;
    bad_input(
        "--{} applies to text or ids, and '{}' is already packed; leave it out, or pack the text "
        "again with it",
        name, data);
  }
  return tokens;
}

/// Refuses a bad --from before the data is packed. A run that has saved no longer needs it.
void check_start(const Communicator& ranks, const std::string& from, const RunFolder& folder) {
  if (from.empty()) return;
  ranks.on_first_rank([&] {
    std::error_code ignored;
    if (fs::equivalent(from, folder.vectors(), ignored))
      bad_input("--from is '{}', which this run would replace; give another --out", from);
    if (!fs::equivalent(from, folder.path(), ignored)) return;
    bad_input(
        "--from and --out are both '{}'; to resume, leave --from as it first was, and to train "
        "further, give another --out",
        from);
  });
  if (folder.has_no_checkpoints()) model_at(ranks, from);
}

std::string training_as_text(const TrainingReport& report, const fs::path& vectors) {
  if (report.ending == Ending::finished) return fmt::format("wrote {}\n", vectors.string());
  return fmt::format("{} and saved at step {} of {}; run the same command to go on\n",
                     report.ending == Ending::paused ? "stopped" : "stopped by a signal",
                     report.step, report.total_steps);
}

std::string training_as_json(const TrainingReport& report, const fs::path& vectors) {
  const bool finished = report.ending == Ending::finished;
  return as_line({{"finished", finished},
                  {"step", report.step},
                  {"total_steps", report.total_steps},
                  {"seconds", report.seconds},
                  {"words_per_second", report.words_per_second},
                  {"loss", or_null(report.loss)},
                  {"held_out_loss", or_null(report.held_out_loss)},
                  {"vectors", finished ? Json(vectors.string()) : Json()}});
}

}  // namespace

ExitStatus train_command(Runtime& runtime, const Arguments& arguments) {
  TrainArguments given;
  Options options("train", "--data PATH --out DIR [options]",
                  "Trains skip-gram embeddings and writes DIR/vectors.bin in word2vec's binary "
                  "format. The same\ncommand resumes, on any number of ranks, and gives the same "
                  "bytes. SIGUSR1 or SIGTERM makes it\nsave and exit 75.");
  declare_options(options, given);
  if (!options.parse(runtime.world(), arguments)) return exit_done;
  given.launch.has_local_tier = uses_local_tier(runtime.world(), options, given.saving);
  if (options.was_given("held-out-every") && given.recipe.held_out == 0)
    bad_input(
        "--held-out-every applies to data that is held out; give --held-out too, such as 0.01");
  for (const char* name : {"dim", "window", "negatives", "sample", "seed"}) {
    if (options.was_given(name)) given.start.given.insert(name);
  }
  given.pack.detect_ids = !options.was_given("tokenizer");
  given.saving.flush_every = static_cast<int>(given.flush_every);
  runtime.connect(given.comm);
  const Mesh mesh = make_mesh(runtime, given.mesh, given.placement);
  std::optional<Tokens> tokens = packed_words(mesh.all(), options, given);
  if (tokens) given.launch.packed_data = fs::absolute(given.data).lexically_normal();
  const auto if_given = [&](const char* name, std::int64_t value) {
    return options.was_given(name) ? std::optional(value) : std::nullopt;
  };
  RunFolder folder(
      mesh, given.out,
      {if_given("keep-last", given.keep_last), if_given("keep-every", given.keep_every)},
      given.saving);
  folder.claim_files();
  check_start(mesh.all(), given.start.from, folder);
  given.pack.before_commit = [&](const PackReport& packed) {
    require_trainable(packed.tokens, packed.documents.value_or(0), given.recipe);
  };
  EdgeListWarning edge_list(mesh.all(), given.data);
  if (!tokens) tokens = folder.pack(runtime, given.data, given.pack);
  edge_list.check(*tokens);

  print_note(mesh.all(), fmt::format("mesh {} over {} ({})", mesh.layout().to_string(),
                                     name_of(runtime.backend()), runtime.summary()));
  const TrainingReport report =
      train(runtime, mesh, *tokens, given.recipe, given.start, folder, given.launch);
  wait_for_stdout(runtime);
  print_result(mesh.all(),
               (given.wants_json ? training_as_json : training_as_text)(report, folder.vectors()));
  return report.ending == Ending::signalled ? exit_resumable : exit_done;
}

}  // namespace weft::app
