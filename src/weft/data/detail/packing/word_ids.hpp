#pragma once

#include "weft/data/detail/packing/encoding.hpp"
#include "weft/data/detail/packing/source.hpp"

namespace weft::detail {

/// A word's id is its place by count, which is known only at the end of the text. This counts the
/// words in all ranks' spill files, writes the vocabulary, and returns the spill file as ids:
/// without rare words, and without documents that have no others. `inputs` names the text.
/// Collective.
Part number_words(Heartbeat& heartbeat, const SpillFile& spill_file, const WordNumbers& words,
                  const PackOptions& options, const std::string& inputs,
                  const std::filesystem::path& folder, PackManifest& manifest,
                  std::vector<std::string>& warnings);

}  // namespace weft::detail
