#include "weft/comm/detail/launcher.hpp"

#include <mpi.h>

#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "weft/comm/detail/environment.hpp"
#include "weft/core/detail/fail.hpp"

namespace weft::detail {
namespace {

constexpr const char* cure =
    "use 'srun --mpi=pmix' ('srun --mpi=list' shows what this Slurm has), or mpirun";

std::string_view variable(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : "";
}

// An mpirun inside a job starts its daemons by srun, and the ranks inherit that step's variables.
bool is_task_of_srun() {
  return !variable("SLURM_STEP_NUM_TASKS").empty() && variable("OMPI_COMM_WORLD_SIZE").empty() &&
         variable("MPI_LOCALNRANKS").empty();
}

}  // namespace

void warn_if_srun_has_no_pmix() {
#ifdef OPEN_MPI
  // Only a warning, since an Open MPI that was built with Slurm's own PMI library starts anyway.
  if (!is_task_of_srun() || !variable("PMIX_RANK").empty() || variable("SLURM_PROCID") != "0")
    return;
  std::fprintf(stderr, "weft: warning: srun started this without PMIx; if MPI does not start, %s\n",
               cure);
#endif
}

void require_whole_job(int world_size) {
  const std::string_view tasks = variable("SLURM_STEP_NUM_TASKS");
  // A command that is typed in the shell of `srun --pty` is meant to run alone.
  if (world_size > 1 || !is_task_of_srun() || tasks == "1" || !variable("SLURM_PTY_PORT").empty() ||
      may_run_alone())
    return;
  bad_input(
      "srun started {} tasks, but MPI shows each of them only itself, so all would do the whole "
      "job; {}. If they are meant to be separate jobs, set WEFT_ALONE=1",
      tasks, cure);
}

}  // namespace weft::detail
