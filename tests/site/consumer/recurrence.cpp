// A kernel of a user's own, whose multiply and add a compiler is free to fuse.

#include <cstdio>
#include <weft/core/views.hpp>

namespace {

float last_term(float factor) {
  const weft::Vector<float> result("result", 1);
  Kokkos::parallel_for(
      "recurrence", weft::Range(0, 1), KOKKOS_LAMBDA(std::int64_t at) {
        float term = 0.3F;
        for (int step = 0; step < 1000; ++step) term = factor * term * term + 1;
        result(at) = term;
      });
  return Kokkos::create_mirror_view_and_copy(Kokkos::HostSpace(), result)(0);
}

}  // namespace

int main(int argc, char** argv) {
  const Kokkos::ScopeGuard kokkos(argc, argv);
  const float term = last_term(-1.9F * static_cast<float>(argc));
  const float denormal = term * 0x1p-130F;
  std::printf("%a %a\n", term, denormal);
}
