#include "weft/core/detail/io/output/staging.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <random>

#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/io/output/folder_lock.hpp"
#include "weft/core/detail/io/output/process.hpp"
#include "weft/core/detail/io/stamps.hpp"
#include "weft/core/detail/log.hpp"
#include "weft/core/detail/text/spelling.hpp"

// To fill a folder that exists, the staged one gets a list of the files that it replaces, and is
// renamed to `.weft-ready` in it. That is the commit. Then any process may finish it, and several
// at once: the listed files move into `.weft-old`, which is then discarded, and the new ones move
// up. A late process cannot take a new file for an old one, since by then `.weft-old` is gone. A
// file that is not as it was listed, since someone wrote it after a crash, is kept.
namespace weft::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view partial_mark = ".weft-partial-";
constexpr std::string_view no_writer = "discarded-";
constexpr std::string_view next_writer = "resume";
constexpr std::string_view inner_name = "output";
constexpr std::string_view ready_name = ".weft-ready";
constexpr std::string_view old_name = ".weft-old";
constexpr std::string_view list_name = ".weft-list";
constexpr std::string_view lock_name = ".commit.weft-partial-lock";
// Older versions moved a folder aside under this name, to replace it.
constexpr std::string_view replaced_mark = ".weft-replaced";

fs::path hidden_beside(const fs::path& target, std::string_view suffix) {
  return target.parent_path() / fmt::format(".{}{}", target.filename().string(), suffix);
}

fs::path partial_path_of(const fs::path& target, std::string_view writer) {
  return hidden_beside(target,
                       fmt::format("{}{}{:08x}", partial_mark, writer, std::random_device()()));
}

fs::path target_of(const fs::path& partial) {
  const std::string name = partial.filename();
  return partial.parent_path() / name.substr(1, name.rfind(partial_mark) - 1);
}

bool is_partial(std::string_view name) {
  return name.starts_with('.') && name.find(partial_mark, 1) != std::string::npos;
}

// What cannot be removed now does no harm, and the next recovery tries again.
void remove_if_possible(const fs::path& path) {
  std::error_code ignored;
  fs::remove_all(path, ignored);
}

// So that "out/", "out/." and a symbolic link all mean the folder itself.
fs::path resolved(const fs::path& target) {
  std::error_code is_absent;
  if (fs::path place = fs::canonical(target, is_absent); !is_absent) return place;
  return target.has_filename() ? target : target.parent_path();
}

/// Another process may have been first.
void move_if_there(const fs::path& from, const fs::path& to) {
  if (::rename(from.c_str(), to.c_str()) != 0 && errno != ENOENT) fail_io("move", from, errno);
}

/// Such a file leaves first and comes last, so that no other program reads a mixture.
bool describes_others(std::string_view name) {
  return name.ends_with(".json") || name.starts_with('.');
}

/// Runs `read`, unless another process removes `path` first.
template <class Read>
void unless_removed(const fs::path& path, Read read) {
  try {
    if (path_exists(path)) read();
  } catch (const Error&) {
    if (path_exists(path)) throw;
  }
}

/// A list has each file's name and then this, with a slash after each.
std::string version_of(const fs::path& file) {
  const std::optional<Stamp> stamp = stamp_at(file);
  return stamp ? fmt::format("{} {}", stamp->bytes, stamp->nanoseconds) : "";
}

/// Returns what is then to be removed, if anything.
fs::path move_out_old_files(const fs::path& target) {
  const fs::path old = target / ready_name / old_name;
  std::string list;
  unless_removed(old / list_name, [&] { list = read_bytes(old / list_name); });
  const std::vector<std::string_view> fields = split_at(list, '/');
  bool has_changed = false;
  for (std::size_t at = 0; at + 1 < fields.size(); at += 2) {
    move_if_there(target / fields[at], old / fields[at]);
    const std::string version = version_of(old / fields[at]);
    has_changed = has_changed || (!version.empty() && version != fields[at + 1]);
  }
  sync_directory(target);
  if (!has_changed) {
    fs::path discarded = partial_path_of(target / inner_name, no_writer);
    move_if_there(old, discarded);
    return discarded;
  }
  const fs::path kept = target / fmt::format(".weft-kept-{:08x}", std::random_device()());
  move_if_there(old, kept);
  warn(
      "finished an interrupted commit in '{}'; the files that it replaces had changed since, and "
      "are now in '{}'",
      target.string(), kept.string());
  return {};
}

void finish_commit(const fs::path& target) {
  const fs::path ready = target / ready_name;
  if (!is_folder(ready)) return;
  const fs::path discarded = move_out_old_files(target);
  std::vector<std::string> names;
  unless_removed(ready, [&] { names = names_in(ready); });
  for (const bool is_last : {false, true}) {
    sync_directory(target);
    for (const std::string& name : names) {
      if (describes_others(name) != is_last) continue;
      if (path_exists(target / name) && path_exists(ready / name)) {
        bad_input(
            "'{}' is in the way of the file of that name in '{}', whose commit was interrupted; "
            "move one of them away",
            (target / name).string(), ready.string());
      }
      move_if_there(ready / name, target / name);
    }
  }
  ::rmdir(ready.c_str());
  sync_directory(target);
  remove_if_possible(discarded);
}

/// Of the target named `only`, or if that is empty, of all.
void recover_in(const fs::path& folder, const std::string& only) {
  for (const std::string& name : names_in(folder)) {
    const bool is_replaced = name.ends_with(replaced_mark);
    const std::size_t mark = name.rfind(is_replaced ? replaced_mark : partial_mark);
    if (!name.starts_with('.') || mark == std::string::npos || mark < 2) continue;
    const fs::path target = folder / name.substr(1, mark - 1);
    if (!only.empty() && target.filename() != only) continue;
    const std::string writer = is_replaced ? "" : name.substr(mark + partial_mark.size());
    if (writer == next_writer) continue;
    const Liveness liveness = writer.starts_with(no_writer) ? Liveness::ended : liveness_of(writer);
    if (is_replaced && (!path_exists(target) || (is_folder(target) && names_in(target).empty()))) {
      rename_durably(folder / name, target);
    } else if (liveness == Liveness::ended) {
      remove_if_possible(folder / name);
    } else if (liveness == Liveness::unknown && !only.empty()) {
      warn_once(
          "'{}' is the output of a job that may still run on another node, so it stays; "
          "once that job has ended, it can be removed",
          (folder / name).string());
    }
  }
}

}  // namespace

fs::path partial_path(const fs::path& target) {
  return partial_path_of(target, own_process_id());
}

fs::path another_partial_path(const fs::path& partial) {
  return partial_path(target_of(partial));
}

fs::path resume_path(const fs::path& partial) {
  return hidden_beside(target_of(partial), fmt::format("{}{}", partial_mark, next_writer));
}

void recover(const fs::path& target) {
  std::error_code ignored;
  const fs::path place = fs::is_regular_file(target, ignored) ? target : resolved(target);
  // A user may be given a folder in one that is not theirs to list.
  if (is_folder(folder_of(place)) && ::access(folder_of(place).c_str(), R_OK) == 0)
    recover_in(folder_of(place), place.filename());
  if (!is_folder(place)) return;
  finish_commit(place);
  recover_in(place, std::string(inner_name));
}

void recover_all_in(const fs::path& folder) {
  recover_in(folder, "");
}

void remove_partial_output(const fs::path& folder, std::string_view prefix) {
  for (const std::string& name : names_in(folder)) {
    if (is_partial(name) && name.substr(1).starts_with(prefix)) remove_if_possible(folder / name);
  }
}

fs::path readable_path(const fs::path& target) {
  finish_commit(target);
  const fs::path replaced = hidden_beside(resolved(target), replaced_mark);
  return is_folder(replaced) && is_vacant(target) ? replaced : target;
}

std::vector<std::string> entries_of(const fs::path& folder) {
  std::vector<std::string> names = names_in(folder);
  std::erase_if(names, is_partial);
  return names;
}

bool is_vacant(const fs::path& path) {
  return !path_exists(path) || (is_folder(path) && entries_of(path).empty());
}

void remove_atomically(const fs::path& folder) {
  const fs::path hidden = partial_path_of(folder, no_writer);
  rename_durably(folder, hidden);
  remove_if_possible(hidden);
}

StagedDirectory::StagedDirectory(const fs::path& target, Check check)
    : target_(resolved(fs::absolute(target))),
      check_(std::move(check)),
      path_(partial_path(is_folder(target_) ? target_ / inner_name : target_)) {
  for (fs::path parent = folder_of(path_); !path_exists(parent); parent = folder_of(parent))
    made_.push_back(parent);
  try {
    make_directories(path_);
  } catch (const Error&) {
    ::rmdir(path_.c_str());
    throw;
  }
}

StagedDirectory::~StagedDirectory() {
  remove_if_possible(path_);
  for (const fs::path& parent : made_) ::rmdir(parent.c_str());
}

void StagedDirectory::commit() {
  sync_directory(path_);
  if (!path_exists(target_)) return rename_durably(path_, target_);  // which replaces no files
  if (!is_folder(target_)) check_(target_);

  const FolderLock lock(target_ / lock_name, std::chrono::minutes(1));
  finish_commit(target_);
  // Listed first, so that a file which comes after the check is not among them.
  if (std::vector<std::string> replaced = entries_of(target_); !replaced.empty()) {
    std::ranges::partition(replaced, describes_others);
    std::string list;
    for (const std::string& name : replaced) list += name + '/' + version_of(target_ / name) + '/';
    check_(target_);
    make_directories(path_ / old_name);
    write_durably(path_ / old_name / list_name, list);
    sync_directory(path_ / old_name);
  }
  rename_durably(path_, target_ / ready_name);
  finish_commit(target_);
}

}  // namespace weft::detail
