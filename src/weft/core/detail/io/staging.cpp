#include "weft/core/detail/io/staging.hpp"

#include <sys/stat.h>

#include <random>
#include <string>

#include "weft/core/detail/fail.hpp"

namespace weft::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view partial_mark = ".weft-partial-";
constexpr std::string_view replaced_mark = ".weft-replaced";

fs::path hidden_beside(const fs::path& target, std::string_view suffix) {
  return target.parent_path() / fmt::format(".{}{}", target.filename().string(), suffix);
}

// What cannot be removed now does no harm, and the next recovery tries again.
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

// So that "out/", "out/." and a symbolic link all mean the folder itself.
fs::path resolved(const fs::path& target) {
  if (path_exists(target)) return fs::canonical(target);
  return target.has_filename() ? target : target.parent_path();
}

void discard(const fs::path& folder, const fs::path& target) {
  const fs::path hidden = partial_path(target);
  rename_durably(folder, hidden);
  remove_if_possible(hidden);
}

/// Of the target named `only`, or if that is empty, of all.
void recover_in(const fs::path& folder, const std::string& only) {
  for (const std::string& name : names_in(folder)) {
    const bool is_replaced = name.ends_with(replaced_mark);
    const std::size_t mark = name.rfind(is_replaced ? replaced_mark : partial_mark);
    if (!name.starts_with('.') || mark == std::string::npos || mark < 2) continue;
    const fs::path target = folder / name.substr(1, mark - 1);
    if (!only.empty() && target.filename() != only) continue;
    if (!is_replaced) {
      if (writer_is_gone(folder / name)) remove_if_possible(folder / name);
    } else if (!is_vacant(target)) {  // a script may have made the folder anew
      discard(folder / name, target);
    } else {
      rename_durably(folder / name, target);
    }
  }
}

}  // namespace

fs::path partial_path(const fs::path& target) {
  std::random_device entropy;
  return hidden_beside(target, fmt::format("{}{:08x}{:08x}", partial_mark, entropy(), entropy()));
}

void recover(const fs::path& target) {
  std::error_code ignored;
  const fs::path place = fs::is_regular_file(target, ignored) ? target : resolved(target);
  if (fs::is_directory(folder_of(place), ignored)) recover_in(folder_of(place), place.filename());
}

fs::path readable_path(const fs::path& target) {
  if (!is_vacant(target)) return target;
  const fs::path replaced = hidden_beside(resolved(target), replaced_mark);
  return path_exists(replaced) ? replaced : target;
}

void recover_all_in(const fs::path& folder) {
  recover_in(folder, "");
}

void remove_atomically(const fs::path& folder) {
  discard(folder, folder);
}

void require_movable(const fs::path& target) {
  struct stat own {};
  struct stat above {};
  std::error_code ignored;
  if (::stat(target.c_str(), &own) != 0 || ::stat((target / "..").c_str(), &above) != 0) return;
  if (own.st_dev == above.st_dev && !fs::equivalent(target, ".", ignored)) return;
  bad_input("'{}' is the working folder, or a mount point; name a folder inside it",
            target.string());
}

StagedDirectory::StagedDirectory(const fs::path& target) : target_(resolved(target)) {
  require_movable(target);
  make_directories(folder_of(target_));
  recover(target_);
  path_ = partial_path(target_);
  make_directories(path_);
  if (std::error_code ignored; is_folder(target_)) {
    fs::permissions(path_, fs::status(target_, ignored).permissions() | fs::perms::owner_all,
                    ignored);
  }
  lock_ = File::open(path_, Error::Kind::io);
  static_cast<void>(lock_->try_lock());  // the name is new, so nobody holds it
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
  // No portable call swaps two folders. recover() covers the gap between the renames.
  const fs::path replaced = hidden_beside(target_, replaced_mark);
  rename_durably(target_, replaced);
  rename_durably(path_, target_);
  discard(replaced, target_);
}

}  // namespace weft::detail
