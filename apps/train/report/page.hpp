#pragma once

#include <filesystem>
#include <span>
#include <string>

#include "train/report/history.hpp"

namespace weft::app {

/// One HTML page, which needs no script and no other file.
std::string report_page(const std::filesystem::path& run, std::span<const LaunchRecord> launches);

}  // namespace weft::app
