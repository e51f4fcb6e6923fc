#include "common/verdict.hpp"

#include <filesystem>

namespace weft::app {
namespace {

struct Verdict {
  const char* name;
  Json is_whole;  // null if there is no telling
  std::string text;
  ExitStatus status;
};

Verdict verdict_on(const Findings& findings) {
  const auto listed = [](std::string text, const std::vector<std::string>& lines) {
    for (const std::string& line : lines) text += "\n  " + printable(line);
    return text;
  };
  if (!findings.faults.empty())
    return {"damaged", false, listed("DAMAGED", findings.faults), exit_failed};
  if (findings.unchecked.empty()) return {"whole", true, findings.summary, exit_done};
  return {"partly checked", nullptr,
          listed("no fault found, but this was not checked", findings.unchecked), exit_done};
}

}  // namespace

ExitStatus verify_each(const Communicator& ranks, const Arguments& paths, bool wants_json,
                       const std::function<Findings(const std::string&)>& check) {
  const auto exists = [&](const std::string& path) {
    std::error_code error;
    return ranks.any(ranks.rank() == 0 && (std::filesystem::exists(path, error) || error));
  };
  std::vector<bool> existed;
  for (const std::string& path : paths) existed.push_back(exists(path));

  Json all = Json::array();
  ExitStatus status = exit_done;
  for (std::size_t number = 0; number < paths.size(); ++number) {
    const std::string& path = paths[number];
    Findings findings;
    std::optional<Verdict> given;
    try {
      findings = check(path);
    } catch (const Error& error) {
      if (existed[number] && !exists(path)) {
        given = {"removed", nullptr, "removed or moved before it could be checked", exit_failed};
      } else if (error.kind() == Error::Kind::damaged) {
        findings.faults = {error.what()};
      } else if (error.kind() == Error::Kind::input) {
        findings.unchecked = {error.what()};
        given = {"unreadable", nullptr, "not checked, since Weft cannot read it", exit_bad_input};
        if (ranks.rank() == 0) send_message({Message::Kind::error, error.what()});
      } else {
        throw;
      }
    }
    const Verdict verdict = given.value_or(verdict_on(findings));
    status = std::max(status, verdict.status);
    all.push_back({{"path", path},
                   {"verdict", verdict.name},
                   {"whole", verdict.is_whole},
                   {"faults", findings.faults},
                   {"unchecked", findings.unchecked}});
    all.back().update(findings.details);
    if (!wants_json) print_result(ranks, fmt::format("{}: {}\n", printable(path), verdict.text));
  }
  if (wants_json) print_result(ranks, as_line(all));
  return status;
}

}  // namespace weft::app
