#include "weft/checkpoint/detail/conversion/folders.hpp"

#include <algorithm>
#include <array>

#include "weft/checkpoint/detail/foreign/detection.hpp"
#include "weft/core/detail/manifest.hpp"
#include "weft/core/detail/pattern.hpp"
#include "weft/core/detail/spelling.hpp"

namespace weft::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::array companion_patterns{
    "config.json",   "*_config.json",   "params.json",     "tokenizer*",  "special_tokens_map.json",
    "added_tokens.json", "vocab.*",     "merges.txt",      "*.model",     "*.tiktoken",
    "*.spm",         "chat_template.*", "configuration_*.py", "modeling_*.py", "tokenization_*.py",
    "readme.md",     "license*",        "notice*"};

constexpr std::array checkpoint_patterns{"manifest.json", "index-*.bin",   "*.safetensors",
                                         "*.index.json",  "*.metadata",    "*.distcp",
                                         "metadata.json", "common.pt",     "pytorch_model*.bin"};

bool is_among(std::span<const char* const> patterns, const std::string& name) {
  return std::ranges::any_of(
      patterns, [&](const char* pattern) { return match(pattern, lower_case(name)).has_value(); });
}

bool holds_checkpoint(const fs::path& folder) {
  return is_folder(folder) && (is_foreign(folder) || path_exists(folder / index_file_name(0)));
}

}  // namespace

Companions companions_of(const OpenCheckpoint& source) {
  Companions companions{source.foreign ? source.foreign->folder : source.path, {}, {}};
  std::set<std::string> read{std::string(manifest_name)};
  for (const auto& [name, file] : source.manifest.files) read.insert(name);
  if (source.foreign) read = {source.foreign->files.begin(), source.foreign->files.end()};
  for (const std::string& name : visible_names_in(companions.folder)) {
    if (read.contains(name)) continue;
    if (is_among(companion_patterns, name) && !is_among(checkpoint_patterns, name) &&
        !is_folder(companions.folder / name)) {
      open_part(companions.folder / name);  // so that it does not fail at the very end
      companions.copied.insert(name);
    } else if (is_folder(source.path)) {
      companions.others.insert(name);
    }
  }
  return companions;
}

void copy_companions(const Companions& companions, const fs::path& target) {
  std::vector<std::byte> buffer(1 << 20);
  for (const std::string& name : companions.copied) {
    File from = open_part(companions.folder / name);
    File to = File::create(target / name);
    while (const std::size_t count = from.read(buffer)) to.append(std::span(buffer).first(count));
    to.sync();
  }
}

void require_free_target(const fs::path& source, const fs::path& target, bool overwrite) {
  if (target.empty()) bad_input("the target is empty; name a folder");
  if (is_vacant(target)) return;
  std::error_code ignored;
  if (fs::equivalent(is_folder(source) ? source : folder_of(source), target, ignored))
    bad_input("'{}' holds the source; choose another target", target.string());
  if (!holds_checkpoint(target)) {
    bad_input("'{}' exists and is not a checkpoint folder; remove it, or choose another target",
              target.string());
  }
  if (!overwrite) bad_input("'{}' exists; choose another target, or use overwrite", target.string());
  for (const std::string& name : names_in(target)) {
    const bool is_known = is_among(checkpoint_patterns, name) || is_among(companion_patterns, name);
    if (is_known && !is_folder(target / name)) continue;
    bad_input("replacing '{}' would delete '{}' in it; move that away, or choose another target",
              target.string(), name);
  }
}

}  // namespace weft::detail
