#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <optional>

#include "weft/core/detail/io/file.hpp"

// The names of the checkpoints of a series.
namespace weft::detail {

inline constexpr std::string_view step_prefix = "step-";

inline std::string step_name(std::int64_t step) {
  return fmt::format("{}{}", step_prefix, step);
}

inline std::optional<std::int64_t> step_named(std::string_view name) {
  if (!name.starts_with(step_prefix)) return std::nullopt;
  std::int64_t step = -1;
  std::from_chars(name.data() + step_prefix.size(), name.data() + name.size(), step);
  return step >= 0 && name == step_name(step) ? std::optional(step) : std::nullopt;
}

/// Ascending.
inline std::vector<std::int64_t> list_steps(const std::filesystem::path& folder) {
  std::vector<std::int64_t> steps;
  for (const std::string& name : names_in(folder)) {
    if (const auto step = step_named(name)) steps.push_back(*step);
  }
  std::ranges::sort(steps);
  return steps;
}

}  // namespace weft::detail
