#pragma once

#include <memory>

#include "weft/data/detail/reading/catalogue.hpp"

// The work of `open_tokens`.
namespace weft::detail {

/// Local.
std::shared_ptr<const Catalogue> open_catalogue(const std::filesystem::path& path,
                                                const TokensOptions& options);

/// Collective. Rank 0 lists the folders, but for the subfolder `left_out`, and each rank examines
/// some of the files.
std::shared_ptr<const Catalogue> open_catalogue(const Communicator& ranks,
                                                const std::vector<std::filesystem::path>& paths,
                                                const TokensOptions& options,
                                                const std::filesystem::path& left_out = {});

bool is_same_place(const std::filesystem::path& first, const std::filesystem::path& second);

void check_folder_depth(const std::filesystem::path& folder, int depth);

/// The .bin that Megatron's .idx or prefix stands for; any other path as it is.
std::filesystem::path named_token_file(const std::filesystem::path& path);

/// Such as "'a.bin'", or "'a.bin' and 3 more".
std::string name_for(const std::vector<std::filesystem::path>& paths);

}  // namespace weft::detail
