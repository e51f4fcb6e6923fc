#pragma once

// Without a process management interface (PMI) that MPI understands, the tasks of an srun cannot
// find one another. Some MPIs then abort, and others give each task a world of its own.
namespace weft::detail {

/// Names the remedy ahead of an MPI_Init that may abort, from one task.
void warn_if_srun_has_no_pmix();

/// Throws if this rank is alone in its world, although the launcher started several.
void require_whole_job(int world_size);

/// For a process that has had a stop signal, and will exit.
void help_launcher_see_exit_status();

}  // namespace weft::detail
