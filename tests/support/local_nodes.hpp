#pragma once

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <vector>

#include "support/messages.hpp"
#include "support/ranks.hpp"
#include "weft/checkpoint/series.hpp"

namespace weft::test {

/// A shared folder, and nodes that each have a local folder of their own. Calls are collective.
class LocalNodes {
 public:
  using Job = std::function<void(Checkpoints&, const Communicator&)>;

  [[nodiscard]] fs::path root() const { return folder_ / "all"; }
  [[nodiscard]] fs::path shared() const { return root() / "run"; }
  [[nodiscard]] fs::path local(int node) const { return root() / ("node" + std::to_string(node)); }

  /// Runs a job whose rank r is on the node `placement[r]`. Ranks past the world's are left out.
  void run(const std::vector<int>& placement, const CheckpointsOptions& given,
           const Job& job) const {
    CheckpointsOptions options = given;
    on_first_ranks(static_cast<int>(placement.size()), [&](const Communicator& ranks) {
      const int node = placement[static_cast<std::size_t>(ranks.rank())];
      ::setenv("WEFT_FAILURE_GROUP", std::to_string(node).c_str(), 1);
      options.local_dir = local(node);
      try {
        Checkpoints checkpoints(ranks, shared(), options);
        job(checkpoints, ranks);
      } catch (const Crash&) {
        ranks.barrier();
      }
      ::unsetenv("WEFT_FAILURE_GROUP");
    });
  }

  /// The same, but it ends by an exception, and so neither flushes nor clears anything.
  void crash(const std::vector<int>& placement, const CheckpointsOptions& options,
             const Job& job) const {
    run(placement, options, [&](Checkpoints& checkpoints, const Communicator& ranks) {
      job(checkpoints, ranks);
      throw Crash();
    });
  }

  void lose(int node) const {
    tamper([&] { fs::remove_all(local(node)); });
  }

  /// Those of a node whose paths have `part`, in order. Local.
  [[nodiscard]] std::vector<fs::path> files(int node, std::string_view part = {}) const {
    std::vector<fs::path> found;
    std::error_code is_absent;
    for (const auto& entry : fs::recursive_directory_iterator(local(node), is_absent)) {
      const std::string path = entry.path().lexically_relative(local(node));
      if (entry.is_regular_file() && path.find(part) != std::string::npos)
        found.push_back(entry.path());
    }
    std::ranges::sort(found);
    return found;
  }

  /// This rank's. Local.
  [[nodiscard]] std::string warnings() const { return quiet_.text_of(Message::Kind::warning); }

 private:
  struct Crash : std::exception {};

  SharedFolder folder_;
  MessageLog quiet_;
};

}  // namespace weft::test
