#include "weft/checkpoint/detail/conversion/folders.hpp"

#include <algorithm>
#include <array>

#include "weft/checkpoint/detail/foreign/detection.hpp"
#include "weft/core/detail/encoding/manifest.hpp"
#include "weft/core/detail/io/output/staging.hpp"
#include "weft/core/detail/text/pattern.hpp"
#include "weft/core/detail/text/spelling.hpp"

namespace weft::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::array model_files{"config.json",         "generation_config.json",
                                 "adapter_config.json", "preprocessor_config.json",
                                 "params.json",         "tokenizer*.json",
                                 "tokenizer.model",     "special_tokens_map.json",
                                 "added_tokens.json",   "vocab.json",
                                 "vocab.txt",           "merges.txt",
                                 "spiece.model",        "chat_template.*"};

// Beside a single file, these may be anything else's.
constexpr std::array files_of_a_model_folder{
    "*_config.json", "normalizer.json", "vocab.*",   "bpe.codes",   "*.model",         "*.tiktoken",
    "*.spm",         "config*.py",      "model*.py", "tokeniz*.py", "*processing*.py", "readme.md",
    "license",       "license.*",       "notice",    "notice.*"};

bool is_among(std::span<const char* const> patterns, const std::string& name) {
  return std::ranges::any_of(
      patterns, [&](const char* pattern) { return match(pattern, lower_case(name)).has_value(); });
}

std::set<std::string> files_of(const Manifest& manifest) {
  std::set<std::string> names{std::string(manifest_name)};
  for (const auto& [name, file] : manifest.files) names.insert(name);
  return names;
}

std::set<std::string> files_of_checkpoint(const fs::path& folder) {
  if (!is_folder(folder) || !is_checkpoint(folder)) {
    bad_input("'{}' exists and is not a checkpoint folder; choose another target, or move it away",
              folder.string());
  }
  try {
    if (!is_foreign(folder))
      return files_of(parse_checkpoint_manifest(folder, read_checkpoint_manifest(folder)));
    const Listing listing = list_foreign(folder);
    return {listing.files.begin(), listing.files.end()};
  } catch (const Error& error) {
    bad_input(
        "'{}' exists and is not one sound checkpoint; choose another target, or move it away. {}",
        folder.string(), error.what());
  }
}

}  // namespace

SideFiles side_files_of(const OpenCheckpoint& source) {
  SideFiles side_files{source.path, files_of(source.manifest), {}, {}};
  for (const Link& link : source.chain) side_files.links.push_back(link.path);
  if (source.foreign) {
    side_files.folder = source.foreign->folder;
    side_files.read = {source.foreign->files.begin(), source.foreign->files.end()};
  }
  const bool is_whole_folder = is_folder(source.path);
  for (const std::string& name : visible_names_in(side_files.folder)) {
    if (side_files.read.contains(name)) continue;
    if ((is_among(model_files, name) ||
         (is_whole_folder && is_among(files_of_a_model_folder, name))) &&
        !is_folder(side_files.folder / name)) {
      open_part(side_files.folder / name);  // so that it does not fail at the very end
      side_files.copied.insert(name);
    } else if (is_whole_folder) {
      side_files.others.insert(name);
    }
  }
  return side_files;
}

void copy_side_files(const SideFiles& side_files, const fs::path& target) {
  for (const std::string& name : side_files.copied)
    copy_durably(open_part(side_files.folder / name), target / name);
}

std::string weights_stem(const SideFiles& source) {
  for (const char* stem : {"adapter_model", "diffusion_pytorch_model"}) {
    if (std::ranges::any_of(source.read,
                            [&](const std::string& name) { return name.starts_with(stem); }))
      return stem;
  }
  // Such as an adapter that has been through another format.
  const bool is_adapter =
      source.copied.contains("adapter_config.json") && !source.copied.contains("config.json");
  return is_adapter ? "adapter_model" : "model";
}

void require_free_target(const SideFiles& source, const fs::path& target, bool overwrite) {
  if (is_vacant(target)) return;
  std::error_code ignored;
  const auto is_target = [&](const fs::path& link) {
    return fs::equivalent(link, target, ignored);
  };
  for (const std::string& name : source.read) {
    if (is_target(source.folder) || std::ranges::any_of(source.links, is_target) ||
        is_target(fs::canonical(source.folder / name, ignored).parent_path())) {
      bad_input("'{}' holds the source; choose another target", target.string());
    }
  }
  std::set<std::string> replaced = files_of_checkpoint(target);
  if (!overwrite)
    bad_input(
        "'{}' exists; choose another target, or use overwrite, which deletes the checkpoint in it",
        target.string());
  replaced.insert(source.copied.begin(), source.copied.end());
  for (const std::string& name : entries_of(target)) {
    if (replaced.contains(name) && !is_folder(target / name)) continue;
    bad_input("replacing '{}' would delete '{}' in it; move that away, or choose another target",
              target.string(), name);
  }
}

}  // namespace weft::detail
