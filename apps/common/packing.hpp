#pragma once

#include <filesystem>
#include <vector>

#include "common/options.hpp"
#include "weft/data/pack.hpp"

// What `weft data` and `weft train` share.
namespace weft::app {

/// --documents, --min-count, and those for JSON Lines.
void add_text_options(Options& options, PackOptions& pack);

/// --type and --padding.
void add_token_file_options(Options& options, TokensOptions& tokens);

/// `pack_dataset` with progress, warnings and stop signals. Collective.
PackReport pack_with_progress(const Runtime& runtime,
                              const std::vector<std::filesystem::path>& inputs,
                              const std::filesystem::path& folder, PackOptions options);

/// Such as "5000 words in 20 documents, with a vocabulary of 300".
std::string summary_of(const PackReport& report, bool has_words);

}  // namespace weft::app
