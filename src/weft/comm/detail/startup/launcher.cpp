#include "weft/comm/detail/startup/launcher.hpp"

#include <mpi.h>

#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "weft/comm/detail/startup/environment.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/log.hpp"

namespace weft::detail {
namespace {

#ifdef OPEN_MPI
constexpr const char* srun_remedy =
    "use 'srun --mpi=pmix' ('srun --mpi=list' shows what this Slurm has), or mpirun";
#else
constexpr const char* srun_remedy =
    "give srun the --mpi type that this MPI was built for, as 'srun --mpi=pmi2' or pmix or "
    "cray_shasta, or use its own mpiexec";
#endif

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
  warn("srun started this without PMIx; if MPI does not start, {}", srun_remedy);
#endif
}

void require_whole_job(int world_size) {
  if (world_size > 1 || may_run_alone()) return;
  const auto require_one = [](std::string_view tasks, const char* launcher, const char* remedy) {
    if (tasks.empty() || tasks == "1") return;
    bad_input(
        "{} started {} tasks, but MPI shows each of them only itself, so all would do the whole "
        "job; {}. If they are meant to be separate jobs, set WEFT_ALONE=1",
        launcher, tasks, remedy);
  };
  if (!is_task_of_srun()) {
    for (const char* size : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE"})
      require_one(variable(size), "the launcher",
                  "use the mpirun of the MPI that Weft was built on");
    return;
  }
  // A command that is typed in the shell of `srun --pty` is meant to run alone.
  const bool is_typed = !variable("SLURM_PTY_PORT").empty() && variable("SLURM_PROCID") == "0";
  if (!is_typed) require_one(variable("SLURM_STEP_NUM_TASKS"), "srun", srun_remedy);
}

// Once it has passed on a signal, the mpiexec of MPICH before 4.1 reports 0 for a rank, unless
// something wakes it after the rank's exit and before its output ends. So a shell outlives the
// rank, and writes a blank line.
void help_launcher_see_exit_status() {
#if defined(MPICH_NUMVERSION) && MPICH_NUMVERSION < 40100000
  if (variable("MPI_LOCALRANKID") != "0") return;
  // NOLINTNEXTLINE(bugprone-command-processor): a fixed text
  [[maybe_unused]] static FILE* const open_until_exit =
      ::popen("read -r _; sleep 0.2; echo >&2; sleep 0.2", "we");
#endif
}

}  // namespace weft::detail
