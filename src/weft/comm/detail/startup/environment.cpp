#include "weft/comm/detail/startup/environment.hpp"

#include <charconv>
#include <cstdlib>
#include <map>

#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/text/spelling.hpp"
#include "weft/core/simd.hpp"

namespace weft::detail {
namespace {

std::string word_in(const char* variable) {
  const char* const value = std::getenv(variable);
  return lower_case(without_blanks(value != nullptr ? value : ""));
}

bool is_switched_on(const char* variable) {
  const std::string word = word_in(variable);
  if (word == "1" || word == "true" || word == "on" || word == "yes") return true;
  if (word.empty() || word == "0" || word == "false" || word == "off" || word == "no") return false;
  bad_input("{} is '{}'; use 1 or 0", variable, word);
}

}  // namespace

std::chrono::seconds timeout_from_environment(std::chrono::seconds fallback) {
  const std::string text = word_in("WEFT_TIMEOUT");
  if (text.empty()) return fallback;
  std::uint32_t seconds = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), seconds);
  if (error != std::errc() || end != text.data() + text.size()) {
    bad_input("WEFT_TIMEOUT is '{}'; give a whole number of seconds, or 0 for no limit", text);
  }
  return std::chrono::seconds(seconds);
}

void apply_simd_from_environment() {
  const std::string text = word_in("WEFT_SIMD");
  if (text.empty()) return;
  const std::map<std::string_view, HostLoops> levels{
      {"avx512", HostLoops::avx512},     {"avx2", HostLoops::avx2},
      {"sse4", HostLoops::sse4_or_neon}, {"neon", HostLoops::sse4_or_neon},
      {"plain", HostLoops::plain},       {"off", HostLoops::none}};
  if (!levels.contains(text))
    bad_input("WEFT_SIMD is '{}'; use avx512, avx2, sse4, neon, plain or off", text);
  limit_host_loops(levels.at(text));
}

bool may_share_memory() {
  return word_in("WEFT_SHARED_MEMORY").empty() || is_switched_on("WEFT_SHARED_MEMORY");
}

int exchange_levels_from_environment() {
  const std::string word = word_in("WEFT_EXCHANGE_LEVELS");
  if (word.empty() || word == "auto") return 0;
  if (word != "1" && word != "2") bad_input("WEFT_EXCHANGE_LEVELS is '{}'; use 1, 2 or auto", word);
  return word.front() - '0';
}

bool may_run_alone() {
  return is_switched_on("WEFT_ALONE");
}

CommOptions completed_from_environment(CommOptions options) {
  const std::string backend = word_in("WEFT_BACKEND");
  try {
    if (options.backend == Backend::automatic && !backend.empty())
      options.backend = backend_named(backend);
  } catch (const Error& error) {
    bad_input("WEFT_BACKEND: {}", error.what());
  }
  const char* const config = std::getenv("WEFT_COMM_CONFIG");
  if (options.config.empty() && config != nullptr) options.config = config;
  options.check = is_switched_on("WEFT_CHECK") || options.check;
  return options;
}

}  // namespace weft::detail
