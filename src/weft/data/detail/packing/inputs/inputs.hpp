#pragma once

#include <algorithm>
#include <filesystem>
#include <string>
#include <vector>

#include "weft/data/pack.hpp"

namespace weft::detail {

enum class InputFormat { text, json_lines, parquet, tokens };

struct TextInput {
  std::filesystem::path path;
  std::int64_t bytes = 0;
  InputFormat format = InputFormat::text;
};

struct Inputs {
  bool are_tokens = false;  ///< Then `texts` is empty.
  bool has_pipe = false;
  bool are_id_lists = false;  ///< In the column of the first Parquet file.
  std::vector<TextInput> texts = {};
  std::string name = {};  ///< For messages.

  /// Of the one input whose format is `tokens`: its files, and the id that ends a sequence.
  std::shared_ptr<const Catalogue> token_files = nullptr;
  std::optional<std::int64_t> separator = std::nullopt;

  [[nodiscard]] bool has(InputFormat format) const {
    return std::ranges::count(texts, format, &TextInput::format) > 0;
  }
};

/// Also before .gz or .zst.
bool is_named_json(std::filesystem::path path);

/// Walks the folders among `paths`, leaving out hidden files and `output`. Refuses a missing file
/// or column at once, not hours into the work. Collective; `warnings` grows on rank 0.
Inputs find_inputs(const Communicator& ranks, const std::vector<std::filesystem::path>& paths,
                   const std::filesystem::path& output, const PackOptions& options,
                   std::vector<std::string>& warnings);

/// The files of records among `paths`, with those of folders by the same rules. Local.
std::vector<std::filesystem::path> find_tables(const std::vector<std::filesystem::path>& paths,
                                               const std::filesystem::path& output,
                                               std::vector<std::string>& warnings);

void warn_of_repeats(const std::vector<std::filesystem::path>& files,
                     std::vector<std::string>& warnings);

/// For a ResumableJob: `settings`, this version of Weft, and the paths, sizes and times of `files`.
std::string identity_of_inputs(std::string_view settings,
                               const std::vector<std::filesystem::path>& files);

}  // namespace weft::detail
