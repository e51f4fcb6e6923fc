#include "weft/data/detail/packing/inputs/input_stats.hpp"

#include <fmt/core.h>

#include <array>

#include "weft/core/detail/encoding/checksum.hpp"
#include "weft/core/detail/io/input/text_reader.hpp"
#include "weft/data/detail/reading/opening.hpp"
#include "weft/data/detail/text/splitter.hpp"
#include "weft/data/detail/tokenizers/encoder.hpp"

namespace weft::detail {
namespace {

constexpr std::array kinds{&InputStats::invalid_bytes, &InputStats::overlong, &InputStats::nuls,
                           &InputStats::repeated_fields, &InputStats::bad_lines};

struct Wording {
  FaultCount InputStats::*kind;
  std::string what;
  std::string outcome;
};

/// Returns the count over all inputs. Only the first few are named.
std::int64_t warn_of(const Wording& wording, const std::vector<InputStats>& stats,
                     const Inputs& inputs, std::vector<std::string>& warnings) {
  constexpr std::int64_t most_named = 5;
  std::int64_t total = 0;
  std::int64_t files = 0;
  for (const InputStats& found : stats) {
    const FaultCount& faults = found.*wording.kind;
    total += faults.count;
    if (faults.count == 0 || ++files > most_named) continue;
    const TextInput& input = inputs.texts[static_cast<std::size_t>(found.input)];
    const bool has_fault = wording.kind == &InputStats::bad_lines;
    warnings.push_back(fmt::format(
        "'{}' has {} ({} in all, the first {} {}{}); {}", input.path.string(), wording.what,
        faults.count, input.format == InputFormat::parquet ? "in row" : "on line",
        faults.first_line, has_fault ? ": " + found.first_fault : "", wording.outcome));
  }
  if (files > most_named) {
    warnings.push_back(fmt::format("{} more files have {} ({} in all files together)",
                                   files - most_named, wording.what, total));
  }
  return total;
}

void warn_of_json(const std::vector<InputStats>& stats, const Inputs& inputs,
                  std::vector<std::string>& warnings) {
  std::vector<std::filesystem::path> paths;
  for (const InputStats& found : stats) {
    if (found.starts_as_json)
      paths.push_back(inputs.texts[static_cast<std::size_t>(found.input)].path);
  }
  if (paths.empty()) return;
  warnings.push_back(fmt::format(
      "this starts like JSON Lines, but is read as plain text: {}. Give the format, jsonl or text",
      name_for(paths)));
}

}  // namespace

void put_stats(Encoder& out, const InputStats& stats) {
  out.number(stats.input).number(stats.bytes).number(stats.crc).number(stats.line_ends);
  for (const auto kind : kinds) out.number((stats.*kind).count).number((stats.*kind).first_line);
  out.text(stats.first_fault).flag(stats.starts_as_json);
}

InputStats take_stats(Decoder& in) {
  InputStats stats{in.number(), in.number(), static_cast<std::uint32_t>(in.number()), in.number()};
  for (const auto kind : kinds) stats.*kind = {in.number(), in.number()};
  stats.first_fault = in.text();
  stats.starts_as_json = in.flag();
  return stats;
}

void join_stats(std::vector<InputStats>& joined, const InputStats& share) {
  if (joined.empty() || joined.back().input != share.input) joined.push_back({share.input});
  InputStats& whole = joined.back();
  if (whole.first_fault.empty()) whole.first_fault = share.first_fault;
  if (share.starts_as_json) whole.starts_as_json = true;
  for (const auto kind : kinds)
    (whole.*kind).note(whole.line_ends + (share.*kind).first_line, (share.*kind).count);
  whole.line_ends += share.line_ends;
  whole.bytes += share.bytes;
  whole.crc = joined_crc(whole.crc, share.crc, share.bytes);
}

std::vector<SourceRecord> records_of(const std::vector<InputStats>& stats, const Inputs& inputs) {
  constexpr std::array formats{"text", "jsonl", "parquet", "tokens"};
  std::vector<SourceRecord> records;
  for (const InputStats& found : stats) {
    const TextInput& input = inputs.texts[static_cast<std::size_t>(found.input)];
    records.push_back({input.path.filename().string(),
                       fmt::format("{:08x} {} {}", found.crc, found.bytes,
                                   formats.at(static_cast<std::size_t>(input.format)))});
  }
  return records;
}

void report_stats(const Communicator& ranks, const std::vector<InputStats>& stats,
                  const Inputs& inputs, TokenizerKind tokenizer, PackReport& report) {
  ranks.on_first_rank([&] {
    for (const InputStats& found : stats) {
      const TextInput& input = inputs.texts[static_cast<std::size_t>(found.input)];
      require_text(input.path, found.bytes, found.nuls.count, found.invalid_bytes.count);
    }
  });
  std::string reading = "they are read as U+FFFD";
  if (tokenizer == TokenizerKind::words) reading = "they count as blanks";
  if (tokenizer == TokenizerKind::bytes) reading = "they are kept";
  const Wording invalid{&InputStats::invalid_bytes, "bytes that are not UTF-8",
                        reading + ". If the text has another encoding, convert it with iconv"};
  const Wording overlong =
      tokenizer == TokenizerKind::bpe
          ? Wording{&InputStats::overlong,
                    fmt::format("stretches of {} bytes in which no word ends",
                                tokenizers::max_stretch_bytes()),
                    "they are cut there, where other tokenizers may give other ids"}
          : Wording{&InputStats::overlong, fmt::format("tokens of over {} bytes", max_token_bytes),
                    "they are left out"};
  const Wording bad{&InputStats::bad_lines, "bad lines", "they are skipped"};
  report.invalid_bytes =
      ranks.all_reduce(warn_of(invalid, stats, inputs, report.warnings), Reduction::sum);
  warn_of_json(stats, inputs, report.warnings);
  warn_of(overlong, stats, inputs, report.warnings);
  const bool has_words =
      tokenizer == TokenizerKind::words || tokenizer == TokenizerKind::whitespace;
  warn_of({&InputStats::nuls, "NUL bytes",
           fmt::format("{}. Many of them mean a download that did not finish, or UTF-16 without a "
                       "byte order mark",
                       has_words ? "they count as blanks" : "they are kept")},
          stats, inputs, report.warnings);
  warn_of({&InputStats::repeated_fields, "lines with the field twice", "only the last counts"},
          stats, inputs, report.warnings);
  report.skipped_lines =
      ranks.all_reduce(warn_of(bad, stats, inputs, report.warnings), Reduction::sum);
}

}  // namespace weft::detail
