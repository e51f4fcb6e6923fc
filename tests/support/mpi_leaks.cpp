// Linked into all programs that are built for LeakSanitizer, so that it reports only Weft's leaks.
// mpi_leaks.txt has the suppressions for what remains.

#include <dlfcn.h>
#include <mpi.h>
#include <sanitizer/lsan_interface.h>

// Once a plug-in of Open MPI is unloaded, what it held looks lost, and no suppression can name it.
int dlclose(void* /*library*/) noexcept {
  return 0;
}

// It never frees some of what it allocates as it starts and stops, in part inside the C library.
int MPI_Init(int* argc, char*** argv) {
  const __lsan::ScopedDisabler disabled;
  return PMPI_Init(argc, argv);
}

int MPI_Init_thread(int* argc, char*** argv, int required, int* provided) {
  const __lsan::ScopedDisabler disabled;
  return PMPI_Init_thread(argc, argv, required, provided);
}

int MPI_Finalize() {
  const __lsan::ScopedDisabler disabled;
  return PMPI_Finalize();
}
