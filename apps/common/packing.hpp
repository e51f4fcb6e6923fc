#pragma once

#include <filesystem>
#include <vector>

#include "common/options.hpp"
#include "weft/data/pack.hpp"

// What `weft data pack` and `weft train` share.
namespace weft::app {

/// --tokenizer, --documents and --min-count.
void add_text_options(Options& options, PackOptions& pack);

/// `pack_text` with progress, warnings and stop signals. Collective.
PackReport pack_aloud(const Runtime& runtime, const std::vector<std::filesystem::path>& inputs,
                      const std::filesystem::path& folder, PackOptions options);

/// Such as "5000 words in 20 documents, with a vocabulary of 300".
std::string summary_of(const PackReport& report);

}  // namespace weft::app
