#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

namespace weft {

/// Shows how far a task is, and the time left: as a bar if stderr is a terminal. A batch log, or a
/// MessageSink, gets plain lines that grow rarer as the task goes on. Local: let one rank use it.
class Progress {
 public:
  /// `total` is 0 when it is not known. `done` is the work finished before now, as after a resume.
  Progress(std::string task, std::int64_t total, std::int64_t done = 0);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  /// Whether it is time for the next `show`. Cheap enough to ask every step.
  [[nodiscard]] bool due() const;

  /// `details` stands between the percentage and the time left.
  void show(std::int64_t done, std::string_view details);

  /// Erases the bar, to make way for other output.
  void clear();

 private:
  using Clock = std::chrono::steady_clock;

  [[nodiscard]] bool draws_bar() const;

  std::string task_;
  std::int64_t total_;
  std::int64_t done_at_start_;
  bool on_terminal_;
  bool bar_is_drawn_ = false;
  Clock::time_point start_ = Clock::now();
  Clock::time_point shown_ = start_;
};

}  // namespace weft
