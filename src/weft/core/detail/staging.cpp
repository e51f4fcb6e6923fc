#include "weft/core/detail/staging.hpp"

#include <fmt/core.h>

#include <random>
#include <string>

namespace weft::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view partial_mark = ".weft-partial-";
constexpr std::string_view replaced_mark = ".weft-replaced";

fs::path hidden_beside(const fs::path& target, std::string_view suffix) {
  return target.parent_path() / fmt::format(".{}{}", target.filename().string(), suffix);
}

// What cannot be removed now is only litter, and the next recovery tries again.
void remove_if_possible(const fs::path& path) {
  std::error_code ignored;
  fs::remove_all(path, ignored);
}

bool writer_is_gone(const fs::path& partial) {
  try {
    return File::open(partial, Error::Kind::io).try_lock();
  } catch (const Error&) {
    return false;  // another user's, or already removed
  }
}

}  // namespace

fs::path partial_path(const fs::path& target) {
  std::random_device entropy;
  return hidden_beside(target, fmt::format("{}{:08x}{:08x}", partial_mark, entropy(), entropy()));
}

void recover_from_crashes(const fs::path& folder) {
  for (const std::string& name : names_in(folder)) {
    if (!name.starts_with('.')) continue;
    const fs::path path = folder / name;
    if (name.find(partial_mark) != std::string::npos) {
      if (writer_is_gone(path)) remove_if_possible(path);
    } else if (name.ends_with(replaced_mark) && name.size() > replaced_mark.size() + 1) {
      const fs::path target = folder / name.substr(1, name.size() - replaced_mark.size() - 1);
      if (path_exists(target)) {
        remove_atomically(path);
      } else {
        rename_durably(path, target);
      }
    }
  }
}

void remove_atomically(const fs::path& folder) {
  const fs::path doomed = partial_path(folder);
  rename_durably(folder, doomed);
  remove_if_possible(doomed);
}

// Resolved, so that "out/", "." and a symbolic link all mean the folder itself.
StagedDirectory::StagedDirectory(const fs::path& target) : target_(target) {
  if (!target_.has_filename()) target_ = target_.parent_path();
  if (path_exists(target_)) target_ = fs::canonical(target_);
  make_directories(folder_of(target_));
  recover_from_crashes(folder_of(target_));
  path_ = partial_path(target_);
  make_directories(path_);
  lock_ = File::open(path_, Error::Kind::io);
  lock_->try_lock();
}

StagedDirectory::~StagedDirectory() {
  remove_if_possible(path_);
}

void StagedDirectory::commit() {
  sync_directory(path_);
  if (!path_exists(target_)) {
    rename_durably(path_, target_);
    return;
  }
  // No portable call swaps two folders. recover_from_crashes() covers the gap between the renames.
  const fs::path replaced = hidden_beside(target_, replaced_mark);
  rename_durably(target_, replaced);
  rename_durably(path_, target_);
  remove_atomically(replaced);
}

}  // namespace weft::detail
