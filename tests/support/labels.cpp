// A Kokkos tool that prints each distinct label of a kernel, a region or a View on stdout, and at
// the end how often the host launched a kernel, copied, and waited.

#include <cstdint>
#include <cstdio>
#include <set>
#include <string>

namespace {

struct SpaceHandle {
  char name[64];
};

int depth = 0;
int launches = 0;
int copies = 0;
int waits = 0;

void note(const std::string& kind, const char* label) {
  static std::set<std::string> seen;
  if (seen.insert(kind + label).second) std::printf("%s %s\n", kind.c_str(), label);
}

}  // namespace

extern "C" {

void kokkosp_begin_parallel_for(const char* label, std::uint32_t /*device*/,
                                std::uint64_t* /*id*/) {
  note("kernel", label);
  ++launches;
}

void kokkosp_begin_parallel_reduce(const char* label, std::uint32_t device, std::uint64_t* id) {
  kokkosp_begin_parallel_for(label, device, id);
  ++waits;  // for its result
}

void kokkosp_begin_parallel_scan(const char* label, std::uint32_t device, std::uint64_t* id) {
  kokkosp_begin_parallel_for(label, device, id);
}

void kokkosp_profile_event(const char* label) {
  waits += label == std::string("weft::wait") ? 1 : 0;
}

void kokkosp_begin_deep_copy(SpaceHandle /*to*/, const char* /*label*/, const void* /*target*/,
                             SpaceHandle /*from*/, const char* /*label*/, const void* /*source*/,
                             std::uint64_t /*bytes*/) {
  ++copies;
}

void kokkosp_allocate_data(SpaceHandle /*space*/, const char* label, const void* /*start*/,
                           std::uint64_t /*bytes*/) {
  note("view", label);
}

void kokkosp_push_profile_region(const char* label) {
  note("region", label);
  ++depth;
}

void kokkosp_pop_profile_region() {
  --depth;
}

void kokkosp_finalize_library() {
  std::printf("open regions: %d\nlaunches: %d\ncopies: %d\nwaits: %d\n", depth, launches, copies,
              waits);
}
}
