#pragma once

#include <string>

#include "cli/job.hpp"
#include "support/checks.hpp"
#include "weft/core/detail/encoding/checksum.hpp"

namespace weft::test {

/// A small corpus, and a folder to train on it in. The folder's name needs quoting in a shell.
class Training : public ::testing::Test {
 protected:
  [[nodiscard]] Words train_on(const fs::path& data, const Words& more = {}) const {
    return Words{"train", "--data", data, "--out", out} + more;
  }

  /// Steps of 5 blocks, which 2, 3 and 4 ranks cannot share evenly.
  [[nodiscard]] Words train(const Words& more = {}) const {
    return train_on(corpus, Words{"--dim", "24", "--batch", "5", "--epochs", "3"} + more);
  }

  /// The variable that loads it. Kokkos 4 has the first name, and Kokkos 3 the second.
  [[nodiscard]] static std::string kokkos_tool(const std::string& library) {
    const bool is_new = !mentions(run(no_launcher, {"info", "--json"}).out, {R"("Kokkos":"3.)"});
    return (is_new ? "KOKKOS_TOOLS_LIBS=" : "KOKKOS_PROFILE_LIBRARY=") + library;
  }

  /// Expects success, and returns the checksum of the vectors.
  [[nodiscard]] std::string vectors_after(const Outcome& outcome) const {
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome.status == 0 ? detail::checksum(read_file(out / "vectors.bin")) : "none";
  }

  /// The same for a run from the start, which is then removed.
  [[nodiscard]] std::string fresh_vectors(int ranks, const Words& arguments,
                                          const Words& environment = {}) const {
    std::string vectors = vectors_after(run(ranks, arguments, environment));
    fs::remove_all(out);
    return vectors;
  }

  /// Expects the exit status, and exactly one error message, with these phrases.
  static ::testing::AssertionResult fails(const Outcome& outcome, int status, Phrases phrases) {
    std::string log = outcome.err;
    for (std::size_t at = 0; (at = log.find("weft: warning")) != std::string::npos;) log[at] = 'W';
    const std::size_t message = log.find("weft: ");
    if (outcome.status != status || message == std::string::npos ||
        message != log.rfind("weft: ")) {
      return ::testing::AssertionFailure() << "status " << outcome.status << ": " << outcome.err;
    }
    return mentions(outcome.err, phrases);
  }

  const TemporaryFolder folder;
  const fs::path corpus = write_file(folder / "corpus.txt", topical_text(3000));
  const fs::path out = folder / "my \"run\" $1";
};

}  // namespace weft::test
