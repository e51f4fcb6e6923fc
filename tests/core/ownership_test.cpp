#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <future>
#include <thread>

#include "support/checks.hpp"
#include "support/files.hpp"
#include "support/messages.hpp"
#include "weft/core/detail/io/output/folder_lock.hpp"
#include "weft/core/detail/io/output/process.hpp"
#include "weft/core/detail/io/output/staging.hpp"
#include "weft/core/detail/io/stamps.hpp"
#include "weft/core/detail/io/waiting.hpp"
#include "weft/core/files.hpp"

namespace weft::test {
namespace {

using namespace std::chrono_literals;
using detail::FolderLock;
using detail::Liveness;
using Entries = std::vector<std::string>;

/// This process's pid with another start time.
std::string ended_process() {
  return detail::own_process_id().replace(22, 8, "00000001");
}

std::string process_on_another_node() {
  return detail::own_process_id().replace(0, 16, "0123456789abcdef");
}

void allow(const fs::path& /*target*/) {}

TEST(Process, HasEndedOnlyIfItsOwnNodeSaysSo) {
  EXPECT_EQ(detail::liveness_of(detail::own_process_id()), Liveness::alive);
  EXPECT_EQ(detail::liveness_of(ended_process()), Liveness::ended);
  EXPECT_EQ(detail::liveness_of(detail::own_process_id().replace(16, 6, "7fffff")),
            Liveness::ended);
  EXPECT_EQ(detail::liveness_of(process_on_another_node()), Liveness::unknown);
  EXPECT_EQ(detail::liveness_of(ended_process().replace(0, 8, "01234567")), Liveness::unknown);
  EXPECT_EQ(detail::liveness_of("0123456789abcdef"), Liveness::unknown);
}

TEST(Staging, ReplacesAFolderHoweverItIsSpelt) {
  const TemporaryFolder folder;
  for (const char* name : {"a/b/out", "a/b/out/", "a/b/../b/out/."}) {
    detail::StagedDirectory staged(folder / name, allow);
    write_file(staged.path() / "file", name);
    write_file(staged.path() / std::to_string(std::string_view(name).size()), "");
    staged.commit();
    EXPECT_EQ(read_file(folder / "a/b/out/file"), name);
    EXPECT_EQ(names_in(folder / "a/b/out").size(), 2);
    EXPECT_EQ(names_in(folder / "a/b"), Entries{"out"});
  }
}

TEST(Staging, DecidesAtTheCommitAndLeavesNothingIfRefused) {
  const TemporaryFolder folder;
  const auto refuse = [](const fs::path&) { throw Error(Kind::input, "taken"); };
  static_cast<void>(detail::StagedDirectory(folder / "deep/down/out", refuse));
  {
    detail::StagedDirectory staged(folder / "out", refuse);
    write_file(staged.path() / "file", "ours");
    fs::create_directory(folder / "out");
    write_file(folder / "out/file", "theirs");
    EXPECT_TRUE(fails_with(Kind::input, {"taken"}, [&] { staged.commit(); }));
  }
  EXPECT_EQ(names_in(folder.path()), Entries{"out"});
  EXPECT_EQ(read_file(folder / "out/file"), "theirs");
}

TEST(Staging, RecoveryRemovesOnlyWhatHasNoWriterForCertain) {
  const TemporaryFolder folder;
  const detail::StagedDirectory live(folder / "out", allow);
  const std::string doubtful = ".out.weft-partial-" + process_on_another_node();
  const std::string neighbour = ".out2.weft-partial-" + ended_process();
  for (const std::string& name : {doubtful, neighbour, ".out.weft-partial-" + ended_process()})
    fs::create_directories(folder / name / "inside");
  write_file(folder / ".notes", "a user's file");
  const MessageLog messages;
  detail::recover(folder / "out");
  detail::recover(folder / "out");
  Entries expected{".notes", doubtful, live.path().filename(), neighbour};
  std::ranges::sort(expected);
  EXPECT_EQ(names_in(folder.path()), expected);
  const std::string warnings = messages.text_of(Message::Kind::warning);
  EXPECT_TRUE(mentions(warnings, {doubtful, "another node"}));
  EXPECT_EQ(std::ranges::count(warnings, '\n'), 1);
  detail::recover_all_in(folder.path());
  std::erase(expected, neighbour);
  EXPECT_EQ(names_in(folder.path()), expected);
}

TEST(Staging, RecoveryUndoesHalfAReplacementOfAnOlderVersion) {
  const TemporaryFolder folder;
  for (const char* name : {".lost.weft-replaced/old", ".other.weft-replaced/old", "other/log",
                           ".remade.weft-replaced/old", "remade"}) {
    fs::create_directories(folder / name);
  }
  EXPECT_EQ(names_in(detail::readable_path(folder / "remade")), Entries{"old"});
  detail::recover_all_in(folder.path());
  EXPECT_EQ(names_in(folder.path()), (Entries{".other.weft-replaced", "lost", "other", "remade"}));
  EXPECT_EQ(names_in(folder / "remade"), Entries{"old"});
  EXPECT_EQ(names_in(folder / "lost"), Entries{"old"});
}

TEST(Staging, ReadersThatHelpACommitLoseNoFile) {
  const TemporaryFolder folder;
  std::atomic<bool> is_done = false;
  auto reader = std::async(std::launch::async, [&] {
    while (!is_done) detail::readable_path(folder / "out");
  });
  for (int round = 0; round < 30 && !HasFailure(); ++round) {
    detail::StagedDirectory staged(folder / "out", allow);
    const Entries names{"a", "b" + std::to_string(round), "manifest.json"};
    for (const std::string& name : names) write_file(staged.path() / name, std::to_string(round));
    EXPECT_NO_THROW(staged.commit());
    EXPECT_EQ(detail::visible_names_in(folder / "out"), names);
    EXPECT_EQ(read_file(folder / "out/a"), std::to_string(round));
  }
  is_done = true;
  reader.get();
}

TEST(Staging, OfTwoCommitsIntoOneFolderTheSecondSeesTheFirst) {
  for (int round = 0; round < 10; ++round) {
    const TemporaryFolder folder;
    const auto commits = [&](const char* name) {
      detail::StagedDirectory staged(folder.path(),
                                     [](const fs::path&) { throw Error(Kind::input, "taken"); });
      write_file(staged.path() / name, "");
      return !fails_with(Kind::input, {"taken"}, [&] { staged.commit(); });
    };
    auto other = std::async(std::launch::async, commits, "a");
    const bool has_won = commits("b");
    EXPECT_NE(other.get(), has_won);
    EXPECT_EQ(names_in(folder.path()), Entries{has_won ? "b" : "a"});
  }
}

TEST(Staging, FinishingACommitKeepsWhatWasWrittenAfterTheCrash) {
  const TemporaryFolder folder;
  fs::create_directories(folder / ".weft-ready/.weft-old");
  write_file(folder / ".weft-ready/.weft-old/.weft-list", "listed/3 1/");
  for (const char* name : {"listed", "unlisted"}) {
    write_file(folder / ".weft-ready" / name, "new");
    write_file(folder / name, "the user's");
  }
  const MessageLog messages;
  EXPECT_TRUE(fails_with(Kind::input, {"unlisted' is in the way"},
                         [&] { detail::readable_path(folder.path()); }));
  const std::string kept = names_in(folder.path()).front();
  EXPECT_TRUE(mentions(messages.text_of(Message::Kind::warning), {kept}));
  EXPECT_EQ(read_file(folder / kept / "listed") + read_file(folder / "unlisted"),
            "the user'sthe user's");
}

class Locks : public ::testing::Test {
 protected:
  void SetUp() override { FolderLock::lease() = 800ms; }
  void TearDown() override { FolderLock::lease() = usual_lease; }

  /// With no `flock`, as it looks from another node.
  void lock_as(const std::string& process) const {
    const detail::Stamp stamp = detail::stamp_of(detail::File::create(lock));
    write_file(lock, process + '\n' + std::to_string(stamp.inode) + "\nprocess 7 on b\n");
  }

  [[nodiscard]] ::testing::AssertionResult is_refused() const {
    return fails_with(Kind::input, {"another live job", "process "},
                      [&] { const FolderLock second(lock, 0s); });
  }

  const std::chrono::milliseconds usual_lease = FolderLock::lease();
  const TemporaryFolder folder;
  const fs::path lock = folder / ".lock";
};

TEST_F(Locks, ExcludeALiveProcessWithoutFlock) {
  lock_as(detail::own_process_id());
  EXPECT_TRUE(is_refused());
}

TEST_F(Locks, ExcludeAJobOnAnotherNodeWhileItRenews) {
  FolderLock::lease() = 60s;
  lock_as(process_on_another_node());
  std::atomic<bool> is_done = false;
  const auto owner = std::async(std::launch::async, [&] {
    for (; !is_done; std::this_thread::sleep_for(20ms))
      ::utimensat(AT_FDCWD, lock.c_str(), nullptr, 0);
  });
  EXPECT_TRUE(is_refused());
  is_done = true;
  owner.wait();
}

TEST_F(Locks, AreRenewedAndLeaveNoFile) {
  {
    const FolderLock held(lock, 0s);
    const auto first = fs::last_write_time(lock);
    for (int tries = 0; tries < 3000 && fs::last_write_time(lock) == first; ++tries)
      std::this_thread::sleep_for(10ms);
    EXPECT_NE(fs::last_write_time(lock), first);
  }
  EXPECT_EQ(names_in(folder.path()), Entries());
}

TEST_F(Locks, AreTakenFromEndedAndSilentOwnersAndFromCopies) {
  for (const std::string& owner : {ended_process(), process_on_another_node()}) {
    lock_as(owner);
    EXPECT_NO_THROW(FolderLock(lock, 0s).check());
  }
  write_file(lock, "");
  const FolderLock held(lock, 0s);
  const TemporaryFolder copy;
  fs::copy(lock, copy / ".lock");
  EXPECT_NO_THROW(FolderLock(copy / ".lock", 0s).check());
}

TEST_F(Locks, NoticeThatTheFolderIsAnothersNow) {
  const fs::path run = folder / "run";
  fs::create_directory(run);
  std::optional<FolderLock> first(std::in_place, run / ".lock", 0s);
  fs::rename(run, folder / "old");
  EXPECT_TRUE(fails_with(Kind::io, {"moved, removed or taken over"}, [&] { first->check(); }));
  fs::copy(folder / "old", run);
  EXPECT_TRUE(fails_with(Kind::io, {"moved"}, [&] { first->check(); }));
  const FolderLock second(run / ".lock", 0s);
  first.reset();
  EXPECT_NO_THROW(second.check());
}

TEST_F(Locks, AndPipesAreNotWaitedForAfterAStopSignal) {
  const FolderLock held(lock, 0s);
  ASSERT_EQ(::mkfifo((folder / "pipe").c_str(), 0600), 0);
  detail::stop_signal_received() = true;
  EXPECT_TRUE(fails_with(Kind::stopped, {"waiting for another job"},
                         [&] { const FolderLock second(lock, 1000s); }));
  EXPECT_TRUE(fails_with(Kind::stopped, {"pipe"}, [&] { read_text(folder / "pipe", 10); }));
  detail::stop_signal_received() = false;
  EXPECT_TRUE(fails_with(Kind::damaged, {"regular file"},
                         [&] { detail::File::open(folder / "pipe", Kind::damaged); }));
}

TEST(InputWatch, NamesEachKindOfChange) {
  const TemporaryFolder folder;
  const auto notices = [&](const char* phrase, const std::function<void(const fs::path&)>& change) {
    detail::InputWatch watch;
    watch.add(write_file(folder / "input", "12345"));
    watch.check();
    change(folder / "input");
    return fails_with(Kind::io, {"input", phrase}, [&] { watch.check(); });
  };
  EXPECT_TRUE(notices("from 5 to 2 bytes", [](const fs::path& path) { fs::resize_file(path, 2); }));
  EXPECT_TRUE(notices("removed", [](const fs::path& path) { fs::remove(path); }));
  EXPECT_TRUE(notices("replaced", [&](const fs::path& path) {
    fs::rename(write_file(folder / "new", "54321"), path);
  }));
  EXPECT_TRUE(notices("written to", [](const fs::path& path) {
    fs::last_write_time(path, fs::last_write_time(path) + 1s);
  }));
}

}  // namespace
}  // namespace weft::test
