#pragma once

#include "weft/checkpoint/detail/reading/open_checkpoint.hpp"

// What a conversion does with files other than those of tensors. All of it is local.
namespace weft::detail {

/// The files beside a checkpoint that a model needs too, such as its config and its tokenizer.
struct SideFiles {
  std::filesystem::path folder;
  std::set<std::string> read;  ///< Those of the checkpoint itself.
  std::set<std::string> copied;
  std::set<std::string> others;  ///< In a folder that was given as the source, and not read either.
  std::vector<std::filesystem::path> links = {};  ///< The folders of its chain.
};

SideFiles side_files_of(const OpenCheckpoint& source);
void copy_side_files(const SideFiles& side_files, const std::filesystem::path& target);

/// What the library that wrote the source names its weights: "model", unless it is PEFT or
/// diffusers.
std::string weights_stem(const SideFiles& source);

/// Throws unless `target` is vacant, or may be replaced.
void require_free_target(const SideFiles& source, const std::filesystem::path& target,
                         bool overwrite);

}  // namespace weft::detail
