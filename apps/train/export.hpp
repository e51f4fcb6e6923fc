#pragma once

#include <filesystem>
#include <functional>
#include <span>

#include "weft/data/tokens.hpp"
#include "weft/embedding/table.hpp"

namespace weft::app {

/// Gives a row for each word. Collective.
using VectorsOf = std::function<Matrix<const float>(const Ids& words)>;

/// Writes the table in word2vec's binary format, whole or not at all. Collective over `ranks`, all
/// the ranks of the table. Rank 0 fetches and writes `batch_bytes` of rows at a time. It calls
/// `check` before it starts and before it commits.
void export_vectors(const Communicator& ranks, int width, const VectorsOf& vectors_of,
                    std::span<const Word> vocabulary, const std::filesystem::path& path,
                    const std::function<void()>& check, std::int64_t batch_bytes = 1 << 20);

}  // namespace weft::app
