// A whole job on Weft's library: pack a text, pull each token's row towards the origin, and save.
// Stop it with SIGUSR1 and start it again on other ranks, and it goes on where it was.
//
//   mpirun -n 2 resumable_job TEXT FOLDER

#include <cstdio>
#include <weft/weft.hpp>

namespace {

/// Returns the exit status. 75 asks `weft-srun --requeue` to run it again.
int run(const weft::Runtime& runtime, const std::filesystem::path& text,
        const std::filesystem::path& folder) {
  const weft::Mesh mesh(runtime, {{"ep", weft::rest}});
  weft::pack_dataset(mesh.all(), {text}, folder / "data");
  const weft::Tokens tokens = weft::open_tokens(mesh.all(), {folder / "data"});

  weft::Loader loader(mesh.all(), tokens, {.block_size = 32, .global_batch = 8, .epochs = 2});
  weft::Table table(mesh["ep"], {.rows = tokens.id_count().value(), .dim = 16},
                    weft::RowwiseAdagrad{.rate = 0.01F});

  weft::State state{{"loader", loader}, {"items", table}};
  weft::Checkpoints checkpoints(mesh, folder / "checkpoints", {.keep_last = 3});
  checkpoints.restore_latest(state);  // whichever mesh wrote it
  if (mesh.all().rank() == 0 && loader.step() > 0)
    std::printf("resuming from step %lld\n", static_cast<long long>(loader.step()));

  while (const auto batch = loader.next()) {
    const weft::Plan plan = table.plan(batch->ids());
    table.update(plan, table.lookup(plan));  // the gradient of |row|^2 / 2 is the row
    if (runtime.stop_requested()) break;     // all ranks agree
  }
  checkpoints.save(loader.step(), state);
  if (mesh.all().rank() == 0)
    std::printf("saved step %lld\n", static_cast<long long>(loader.step()));
  return loader.step() < loader.total_steps() ? 75 : 0;
}

}  // namespace

int main(int argc, char** argv) {
  weft::Runtime runtime(argc, argv);
  try {
    if (argc != 3) throw weft::Error(weft::Error::Kind::input, "usage: resumable_job TEXT FOLDER");
    return run(runtime, argv[1], argv[2]);
  } catch (const std::exception& error) {
    runtime.report_failure(error);
    return 1;
  }
}
