#include "cli/job.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <thread>

namespace weft::test {
namespace {

Words launcher_for(int ranks) {
  if (ranks == no_launcher) return {};
  Words words{WEFT_MPIEXEC, WEFT_MPIEXEC_NUMPROC_FLAG, std::to_string(ranks)};
  std::istringstream flags(WEFT_MPIEXEC_PREFLAGS);
  for (std::string flag; flags >> flag;) words.push_back(flag);
  return words;
}

std::string status_of(const std::string& process, std::string_view field) {
  std::ifstream status("/proc/" + process + "/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(field)) return line.substr(field.size() + 1);
  }
  return "";
}

std::vector<pid_t> children_of(pid_t parent) {
  std::vector<pid_t> children;
  for (const std::string& name : names_in("/proc")) {
    if (name.find_first_not_of("0123456789") == std::string::npos &&
        status_of(name, "PPid:") == std::to_string(parent)) {
      children.push_back(std::stoi(name));
    }
  }
  std::ranges::sort(children);
  return children;
}

}  // namespace

Job::Job(int ranks, const Words& arguments, const Words& environment, const std::string& program) {
  // What a killed MPI leaves behind goes with the scratch folder.
  const std::string scratch = scratch_.path();
  Words command =
      Words{"env", "TMPDIR=" + scratch, "OMPI_MCA_btl_vader_backing_directory=" + scratch} +
      launcher_for(ranks) + Words{"env"} + environment + Words{program} + arguments;
  std::vector<char*> pointers;
  for (std::string& word : command) pointers.push_back(word.data());
  pointers.push_back(nullptr);

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, (scratch_ / "out").c_str(),
                                   O_WRONLY | O_CREAT, 0600);
  posix_spawn_file_actions_addopen(&files, STDERR_FILENO, (scratch_ / "err").c_str(),
                                   O_WRONLY | O_CREAT, 0600);
  const int error = posix_spawnp(&pid_, "env", &files, nullptr, pointers.data(), environ);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) throw std::runtime_error("cannot start the job");
}

Job::~Job() {
  if (has_ended()) return;
  for (const pid_t rank : ranks()) ::kill(rank, SIGKILL);
  ::kill(pid_, SIGKILL);
  ::waitpid(pid_, nullptr, 0);
}

Outcome Job::wait() {
  wait_until([this] { return has_ended(); });
  return {status_, read_file(scratch_ / "out"), read_file(scratch_ / "err")};
}

void Job::wait_until(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  while (true) {
    const bool is_too_late = has_ended() || std::chrono::steady_clock::now() > deadline;
    if (condition()) return;
    if (is_too_late) throw std::runtime_error("waited in vain: " + read_file(scratch_ / "err"));
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}

std::vector<pid_t> Job::ranks() const {
  const std::vector<pid_t> children = children_of(pid_);
  // MPICH's launcher has a proxy between itself and the ranks.
  const bool has_proxy =
      children.size() == 1 && status_of(std::to_string(children[0]), "Name:") == "hydra_pmi_proxy";
  return has_proxy ? children_of(children[0]) : children;
}

bool Job::has_ended() {
  int status = 0;
  if (status_ < 0 && ::waitpid(pid_, &status, WNOHANG) == pid_) {
    status_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  }
  return status_ >= 0;
}

}  // namespace weft::test
