#include "train/report/metrics.hpp"

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <fstream>

#include "common/command.hpp"
#include "common/json.hpp"
#include "train/report/page.hpp"
#include "train/run_folder.hpp"
#include "weft/core/files.hpp"

namespace weft::app {
namespace {

constexpr std::int64_t points_in_a_run = 200;
constexpr std::chrono::seconds max_silence{60};

/// To a thousandth, which keeps the lines short.
double rounded(double value) {
  return std::round(value * 1000) / 1000;
}

template <class Duration>
double seconds_in(Duration duration) {
  return std::chrono::duration<double>(duration).count();
}

/// A line that a crash cut short gets its end first.
void append_line(const std::filesystem::path& path, const std::string& line) {
  if (std::error_code ignored; std::filesystem::is_fifo(path, ignored))
    bad_input("'{}' is a pipe", path.string());
  std::ifstream earlier(path, std::ios::binary);
  char last = '\n';
  if (earlier.seekg(-1, std::ios::end)) earlier.get(last);
  std::ofstream file(path, std::ios::binary | std::ios::app);
  file << (last == '\n' ? "" : "\n") << line;
  file.close();
  if (file.fail()) {
    throw Error(Error::Kind::io, fmt::format("cannot append to '{}': {}", path.string(),
                                             std::generic_category().message(errno)));
  }
}

Json record_of(const char* event, std::int64_t step, double seconds) {
  return {{"event", event},
          {"step", step},
          {"time", rounded(seconds_in(std::chrono::system_clock::now().time_since_epoch()))},
          {"seconds", rounded(seconds)}};
}

void require_own_report(const std::filesystem::path& path) {
  if (!std::filesystem::exists(path)) return;
  if (std::filesystem::is_regular_file(path) &&
      read_text(path, 1 << 30).find(" - weft train</title>") != std::string::npos) {
    return;
  }
  bad_input("'{}' is not a report of Weft's, so it stays as it is", path.string());
}

}  // namespace

void note_pack(const std::filesystem::path& folder, const std::string& fingerprint) {
  Json record = record_of("pack", 0, 0);
  record["fingerprint"] = fingerprint;
  try {
    append_line(folder / metrics_file_name, as_line(record));
  } catch (const Error&) {
    return;  // the launch's own records warn of it
  }
}

template <class Fields>
void MetricsLog::append(const char* event, const Fields& fields) {
  if (ranks_.rank() != 0) return;
  Json record = record_of(event, step_, seconds_in(Clock::now() - start_));
  record.update(fields);
  try {
    folder_.check_lock();
    append_line(folder_.path() / metrics_file_name, as_line(record));
  } catch (const Error& error) {
    warn_once(error.what());
  }
}

MetricsLog::MetricsLog(const Runtime& runtime, const Mesh& mesh, const RunFolder& folder,
                       const Span& span)
    : ranks_(mesh.all()),
      folder_(folder),
      span_(span),
      step_(span.first_step),
      point_step_(span.first_step),
      next_report_(start_ + max_silence) {
  const char* const job = std::getenv("SLURM_JOB_ID");
  append("start", Json{{"version", metrics_version},
                       {"total_steps", span.total_steps},
                       {"ranks", ranks_.size()},
                       {"mesh", mesh.layout().to_string()},
                       {"backend", name_of(runtime.backend())},
                       {"kernels", runtime.summary()},
                       {"host", runtime.placement().host},
                       {"slurm_job", job != nullptr ? Json(job) : Json()},
                       {"keep_last", folder.retention().keep_last},
                       {"keep_every", folder.retention().keep_every},
                       {"data", span.data.empty() ? Json() : Json(span.data)},
                       {"from", span.from.empty() ? Json() : Json(span.from)}});
}

void MetricsLog::add_step(const Loss& loss) {
  ++step_;
  since_point_ += loss;
  const std::int64_t interval = std::max<std::int64_t>(span_.total_steps / points_in_a_run, 1);
  if (step_ % interval == 0 || Clock::now() - point_time_ >= max_silence) add_point();
}

void MetricsLog::add_point() {
  if (step_ == point_step_) return;
  const Clock::time_point now = Clock::now();
  const double words = static_cast<double>(step_ - point_step_) * span_.words_per_step;
  append("progress", Json{{"loss", since_point_.contexts > 0 ? Json(since_point_.mean()) : Json()},
                          {"words_per_second", std::round(words / seconds_in(now - point_time_))}});
  point_step_ = step_;
  point_time_ = now;
  since_point_ = {};
}

void MetricsLog::note_held_out(const Loss& loss) {
  append("held_out", Json{{"loss", loss.mean()}, {"contexts", loss.contexts}});
}

void MetricsLog::note_save(double seconds_held_up) {
  append("save", Json{{"held_up", rounded(seconds_held_up)}});
}

void MetricsLog::add_phases(const PhaseSeconds& mine) {
  Json phases = Json::object();
  for (const std::string& bytes :
       ranks_.gather({reinterpret_cast<const char*>(mine.data()), sizeof mine})) {
    PhaseSeconds seconds{};
    std::memcpy(seconds.data(), bytes.data(), sizeof seconds);
    for (std::size_t phase = 0; phase < seconds.size(); ++phase)
      phases[phase_names.at(phase)].push_back(rounded(seconds.at(phase)));
  }
  append("phases", Json{{"by_rank", phases}});
}

void MetricsLog::write_report() {
  // Ever rarer, so that the records of each rank stay few in a run of weeks.
  next_report_ =
      Clock::now() + std::max<Clock::duration>(max_silence, (Clock::now() - start_) / 20);
  if (ranks_.rank() != 0) return;
  try {
    const std::filesystem::path& folder = folder_.path();
    const std::string page = report_page(folder, read_history(folder / metrics_file_name).launches);
    folder_.check_lock();
    AtomicFile file(folder / report_file_name);
    file.append(page);
    require_own_report(folder / report_file_name);
    file.commit();
  } catch (const std::exception& error) {
    warn_once(error.what());
  }
}

void MetricsLog::end(const char* ending, const std::string& error) {
  append("end", Json{{"ending", ending}, {"error", error.empty() ? Json() : Json(error)}});
  write_report();
}

void MetricsLog::warn_once(const std::string& problem) {
  if (std::exchange(has_warned_, true)) return;
  print_warning(ranks_, "the metrics or the report will have gaps: " + problem);
}

}  // namespace weft::app
