#include "weft/checkpoint/detail/tiers/stores.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>

#include "weft/comm/detail/group.hpp"
#include "weft/comm/detail/patterns/set_union.hpp"
#include "weft/core/detail/encoding/checksum.hpp"
#include "weft/core/detail/encoding/codec.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/io/file.hpp"

namespace weft::detail {
namespace {

namespace fs = std::filesystem;

/// Its device and inode. Nothing unless it is a folder of this user's: in /tmp, anyone can make
/// one.
std::optional<std::string> identity_of_store(const fs::path& folder) {
  struct stat status {};
  if (::lstat(folder.c_str(), &status) != 0 || !S_ISDIR(status.st_mode) ||
      status.st_uid != ::geteuid())
    return std::nullopt;
  return fmt::format("{} {}", status.st_dev, status.st_ino);
}

}  // namespace

std::vector<std::vector<int>> Placement::groups() const {
  std::vector<std::vector<int>> members;
  for (int rank = 0; rank < std::ssize(group_of); ++rank) {
    members.resize(std::max(members.size(), group(rank) + 1));
    members[group(rank)].push_back(rank);
  }
  return members;
}

// The name comes from the series' path, so that a copy of a run never takes the original's files,
// and a new run in the same place clears those of the old.
Stores::Stores(const Communicator& ranks, const fs::path& local_dir, const fs::path& series)
    : ranks_(ranks) {
  std::string name;
  ranks.on_first_rank([&] { name = "weft-" + checksum(fs::canonical(series).string()); });
  folder_ = fs::absolute(local_dir) / ranks.broadcast(name);
  (void)failure_of([&] { make_store(); });  // a save tries again, and reports it

  const int node = group_of(ranks).job->node;
  const char* const named = std::getenv("WEFT_FAILURE_GROUP");
  Encoder own;
  own.number(ranks.rank())
      .text(fmt::format("{} {}", node, identity_of_store(folder_).value_or(folder_.string())))
      .text(named != nullptr && *named != '\0' ? fmt::format("={}", named) : std::to_string(node));
  std::map<int, std::pair<std::string, std::string>> by_rank;
  for (const std::string& entry : union_of(ranks, {own.bytes()})) {
    Decoder in(entry);
    auto& [store, group] = by_rank[in.small_number()];
    store = in.text();
    group = in.text();
  }
  std::map<std::string, int> leaders;
  std::map<std::string, int> groups;
  for (const auto& [rank, place] : by_rank) {
    const int leader = leaders.try_emplace(place.first, rank).first->second;
    placement_.store_of.push_back(leader);
    placement_.group_of.push_back(
        groups.try_emplace(by_rank.at(leader).second, std::ssize(groups)).first->second);
  }
}

void Stores::make_store() const {
  make_directories(folder_);
  if (!identity_of_store(folder_)) {
    fail(Error::Kind::io, "'{}' is a link, or another user's; choose another local folder",
         folder_.string());
  }
  ::chmod(folder_.c_str(), 0700);
}

fs::path Stores::make_folder(const std::string& name) const {
  make_store();
  make_directories(folder_ / name);
  return folder_ / name;
}

std::vector<std::string> Stores::list(const std::string& name) const {
  std::vector<std::string> names;
  if (is_leader() && identity_of_store(folder_))
    (void)failure_of([&] { names = names_in(folder_ / name); });
  return names;
}

void Stores::keep_only(const std::set<std::string>& names) const {
  std::error_code ignored;  // the next save tries again
  for (const std::string& name : list()) {
    if (!names.contains(name)) fs::remove_all(folder_ / name, ignored);
  }
}

void Stores::remove_if_empty() const {
  if (is_leader()) ::rmdir(folder_.c_str());
}

}  // namespace weft::detail
