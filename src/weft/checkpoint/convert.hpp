#pragma once

#include <functional>
#include <optional>

#include "weft/checkpoint/reader.hpp"

namespace weft {

/// In a pattern, `*` stands for any text, dots too, and all else for itself. A pattern that matches
/// no key is an error. All ranks give the same.
struct ConvertOptions {
  struct Rename {
    std::string from;
    std::string to;  ///< Its first `*` stands for what the first of `from` matched, and so on.
  };

  CheckpointFormat to = CheckpointFormat::weft;  ///< Or `hf`, or `dcp`.

  /// Patterns for the source's keys. Without `include`, all are taken but for `exclude`.
  std::vector<std::string> include = {};
  std::vector<std::string> exclude = {};

  /// Applied in turn, each to the result of those before.
  std::vector<Rename> rename = {};

  /// The type that floats get, rounded as PyTorch rounds them, unless the source's key matches
  /// one of `no_cast`.
  std::optional<ElementType> cast = std::nullopt;
  std::vector<std::string> no_cast = {};

  /// For `hf`: the most bytes of tensors in a file, unless one tensor alone has more.
  std::int64_t max_shard_bytes = 5'000'000'000;

  /// Whether to replace a target that holds a checkpoint, and no file but those it gets anew.
  bool overwrite = false;

  bool show_progress = false;

  /// Called on all ranks together, a few times a second. True ends it with a `stopped` Error.
  std::function<bool()> should_stop = nullptr;
};

/// The same on all ranks.
struct ConvertReport {
  CheckpointFormat from = CheckpointFormat::weft;
  std::int64_t tensors = 0;
  std::int64_t objects = 0;  ///< A grid of them counts as one.
  std::int64_t values = 0;   ///< Of common state, and settings.
  std::int64_t bytes = 0;
  std::vector<std::string> copied_files = {};  ///< Config and tokenizer files beside the source.

  /// Each selected key, and each file in the source's folder, that the target lacks; and why.
  std::map<std::string, std::string> left_out = {};
};

/// Writes any checkpoint that a CheckpointReader opens as the folder `target`, which appears whole
/// or not at all. Tensors stream through small buffers. Collective: the ranks share the bytes
/// evenly, and must all see both paths.
///
/// After a stop, a kill or an `io` Error, the same call on any ranks goes on from what was
/// finished, to the bytes that the first would have written. If the source or the options have
/// changed, it warns and starts afresh.
ConvertReport convert_checkpoint(const Communicator& ranks, const std::filesystem::path& source,
                                 const std::filesystem::path& target,
                                 const ConvertOptions& options = {});

}  // namespace weft
