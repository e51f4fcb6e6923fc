#pragma once

#include <sys/types.h>

#include <functional>
#include <string>
#include <vector>

#include "support/files.hpp"

namespace weft::test {

using Words = std::vector<std::string>;

inline Words operator+(Words front, const Words& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

struct Outcome {
  int status = 0;  ///< The exit status, or 128 plus the signal that ended it.
  std::string out;
  std::string err;
};

/// For a job of one process, started without mpiexec.
inline constexpr int no_launcher = 0;

/// A run of a program, by default `weft`. One that is still going when this is destroyed is killed.
class Job {
 public:
  /// `environment` has entries of the form NAME=value, for the ranks.
  Job(int ranks, const Words& arguments, const Words& environment = {},
      const std::string& program = WEFT_PROGRAM);
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  ~Job();

  Outcome wait();

  /// Waits until `condition` holds. Throws if the job ends first, or a minute passes.
  void wait_until(const std::function<bool()>& condition);

  /// On stderr, so far.
  [[nodiscard]] bool has_said(std::string_view phrase) const {
    return read_file(scratch_ / "err").find(phrase) != std::string::npos;
  }

  [[nodiscard]] pid_t launcher() const { return pid_; }

  /// In the order that they were started.
  [[nodiscard]] std::vector<pid_t> ranks() const;

 private:
  bool has_ended();

  TemporaryFolder scratch_;
  pid_t pid_ = 0;
  int status_ = -1;
};

inline Outcome run(int ranks, const Words& arguments, const Words& environment = {}) {
  return Job(ranks, arguments, environment).wait();
}

}  // namespace weft::test
