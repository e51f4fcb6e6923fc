#pragma once

#include <cstdint>
#include <string>

#include "runtime/group.hpp"

// How the ranks of a job leave it. One that fails must not wait for the others. One that exits
// without a failure must, but they may be waiting for it in a collective. So it tells the next
// member of each of its groups how many calls it made there, and a thread of that rank ends the job
// on finding it in a later one.
namespace weft::python {

enum class Exits {
  alike,      ///< All ranks are leaving for one reason.
  different,  ///< All are leaving.
  alone,
};

/// Collective over the job, once MPI runs.
void start_watching_exits();

/// Also follows from an `MPI_Finalize` that the program makes itself.
void stop_watching_exits();

[[nodiscard]] bool watches_exits();

/// Returns the one before. Null stands for none.
Group* set_awaited_group(Group* group);

/// Tells the other ranks that this one is leaving, for a `reason` that is 0 unless it has failed.
/// If it has, it waits only a moment for them. `where` is for the message of one that it strands.
Exits leave(std::uint32_t reason, const std::string& where);

[[noreturn]] void abort_job(int status);

}  // namespace weft::python
