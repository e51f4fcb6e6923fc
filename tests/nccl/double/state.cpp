#include "nccl/double/state.hpp"

#include <cstdio>
#include <cstdlib>
#include <utility>

#include "nccl/double/double.hpp"

namespace weft::nccl_double {
namespace {

void judge_process() {
  const Lock lock(state().mutex);
  for (const auto& [handle, member] : state().members) {
    if (member->phase != Member::Phase::gone)
      violation(0, "'" + member->name + "' was neither destroyed nor aborted");
  }
  for (const std::string& rule : state().violations)
    std::fprintf(stderr, "NCCL double: %s\n", rule.c_str());
  if (!state().violations.empty()) std::_Exit(70);
}

}  // namespace

// Never destroyed, since the progress thread runs to the end.
State& state() {
  static State* const the_state = [] {
    std::atexit(judge_process);
    return new State;
  }();
  return *the_state;
}

std::string variable(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : "";
}

bool strikes(const std::string& fault, const Member* member) {
  if (variable("NCCL_DOUBLE_FAULT") != fault) return false;
  const std::string place = variable("NCCL_DOUBLE_FAULT_AT");
  return place.empty() ||
         (member != nullptr && place == member->name + ':' + std::to_string(member->rank));
}

std::vector<std::string> take_violations() {
  const Lock lock(state().mutex);
  return std::exchange(state().violations, {});
}

std::vector<std::string> take_endings() {
  const Lock lock(state().mutex);
  return std::exchange(state().endings, {});
}

}  // namespace weft::nccl_double
