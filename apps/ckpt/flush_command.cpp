// weft ckpt flush.

#include "ckpt/paths.hpp"
#include "common/json.hpp"
#include "common/local_tier.hpp"
#include "weft/checkpoint/series.hpp"

namespace weft::app {

ExitStatus ckpt_flush_command(Runtime& runtime, const Arguments& arguments) {
  const Communicator& ranks = runtime.world();
  CheckpointsOptions keeping_all{.keep_last = 0};
  Arguments paths;
  bool wants_json = false;
  Options options(
      "ckpt flush", "RUN --local-dir DIR [options]",
      "After a crash, copies the newest checkpoint that the nodes' own folders can make "
      "whole to RUN,\nwhich is a run or a series. Start it with a rank or more on each "
      "node that is left.");
  options.operands(paths);
  add_local_dir_option(options, keeping_all.local_dir, "the folder that the job saved to");
  options.flag("json", wants_json, "report as JSON");
  if (!options.parse(ranks, arguments)) return exit_done;
  if (paths.size() != 1) bad_input("got {} paths; give the folder of one run", paths.size());
  if (!has_local_dir(ranks, keeping_all.local_dir))
    bad_input("there is no local folder to flush from; give --local-dir, or set WEFT_LOCAL_DIR");

  const std::string series = series_at(ranks, paths[0]);
  Checkpoints checkpoints(ranks, series, keeping_all);
  const std::vector<std::int64_t> before = checkpoints.steps();
  const std::optional<std::int64_t> step = checkpoints.flush();
  if (!step) {
    bad_input(
        "'{}' has no checkpoint, and the local folders of these ranks make none whole; run this on "
        "all the nodes that are left of the job, with its --local-dir",
        series);
  }
  const bool is_flushed = before.empty() || before.back() != *step;
  const std::string path = checkpoints.path_of(*step);
  const std::string text =
      is_flushed ? fmt::format("flushed step {} to {}\n", *step, path)
                 : fmt::format(
                       "nothing to flush: these ranks' local folders make nothing whole that is "
                       "newer than {}\n",
                       path);
  print_result(ranks, wants_json
                          ? as_line({{"flushed", is_flushed}, {"step", *step}, {"path", path}})
                          : text);
  return exit_done;
}

}  // namespace weft::app
