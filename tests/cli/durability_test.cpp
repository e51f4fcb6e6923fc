// A kill keeps what the page cache holds, and a power cut does not. So these tests replay the
// journal of a command's file operations, and work out what had not yet reached the disk.

#include <fstream>
#include <set>
#include <sstream>

#include "cli/fixture.hpp"

namespace weft::test {
namespace {

bool is_hidden(const fs::path& path) {
  return path.filename().string().starts_with('.');
}

bool is_within(const fs::path& path, const fs::path& folder) {
  return (path.string() + '/').starts_with(folder.string() + '/');
}

/// The files whose bytes, and the names whose folders, have changed since their last sync.
class Unsynced {
 public:
  void replay(const std::string& call, const fs::path& path, const fs::path& new_path) {
    if (path.string().ends_with("lock")) return;  // none need outlast a power cut
    if (call == "create") names_.insert(path);
    // Losing the last lines of the metrics loses no work.
    if (call == "write" && path.filename() != "metrics.jsonl") bytes_.insert(path);
    if (call == "sync") {
      bytes_.erase(path);
      std::erase_if(names_, [&](const fs::path& name) { return name.parent_path() == path; });
    }
    if (call == "rename") rename(path, new_path);
    if (call == "rename" || call == "remove") {
      const auto is_gone = [&](const fs::path& other) { return is_within(other, path); };
      std::erase_if(bytes_, is_gone);
      std::erase_if(names_, is_gone);
    }
  }

  void expect_none_within(const fs::path& place, const std::string& moment) const {
    for (const fs::path& file : bytes_)
      EXPECT_FALSE(is_within(file, place)) << "the bytes of " << file << moment;
    for (const fs::path& name : names_)
      EXPECT_FALSE(name != place && is_within(name, place)) << "the name " << name << moment;
  }

  int published = 0;

 private:
  void rename(const fs::path& from, const fs::path& to) {
    if (is_hidden(to)) {  // nothing may be removed until its successor is on the disk
      for (const fs::path& name : names_)
        EXPECT_FALSE(name.parent_path() == from.parent_path()) << name << " before " << from;
      return;
    }
    expect_none_within(from, " when it became " + to.string());
    names_.insert(to);
    ++published;
  }

  std::set<fs::path> bytes_;
  std::set<fs::path> names_;
};

class Durability : public Training {
 protected:
  /// Expects that all was on the disk before it got its name, and all names before the exit.
  void expect_durable(const Words& arguments, int outputs) const {
    const TemporaryFolder elsewhere;
    const Outcome outcome =
        run(3, arguments,
            {"LD_PRELOAD=" WEFT_FAULTS, "FAULT_FOLDER=" + folder.path().string(),
             "FAULT_JOURNAL=" + (elsewhere / "journal").string()});
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    Unsynced unsynced;
    std::ifstream journal(elsewhere / "journal");
    for (std::string line; std::getline(journal, line);) {
      std::istringstream fields(line);
      Words words(3);
      for (std::string& word : words) std::getline(fields, word, '\t');
      unsynced.replay(words[0], words[1], words[2]);
    }
    unsynced.expect_none_within(folder.path(), " at the exit");
    EXPECT_GE(unsynced.published, outputs);
  }
};

TEST_F(Durability, OfARunWithItsPackCheckpointsAndVectors) {
  const Words saving{"--checkpoint-every", "10", "--keep-last", "1"};
  expect_durable(train(saving + Words{"--stop-after", "25"}), 4);
  expect_durable(train(saving + Words{"--sync-checkpoints"}), 4);
}

TEST_F(Durability, OfAPackInManyChunksThatReplacesAnother) {
  const Words pack{"data", "pack", corpus, "--out", out / "deep/down", "--overwrite"};
  expect_durable(pack + Words{"--chunk-size", "5000"}, 1);
  expect_durable(pack + Words{"--tokenizer", "bytes"}, 1);
}

TEST_F(Durability, OfEachKindOfConversion) {
  ASSERT_EQ(run(2, train({"--stop-after", "1"})).status, 0);
  expect_durable({"ckpt", "convert", out, folder / "hf", "--to", "hf", "--max-shard-size", "20KB"},
                 1);
  write_file(folder / "hf/config.json", "{}");
  for (const char* format : {"weft", "dcp", "hf"})
    expect_durable({"ckpt", "convert", folder / "hf", out / format, "--to", format}, 1);
}

}  // namespace
}  // namespace weft::test
