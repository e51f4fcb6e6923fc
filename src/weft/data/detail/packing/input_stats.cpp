#include "weft/data/detail/packing/input_stats.hpp"

#include <fmt/core.h>

#include <array>

#include "weft/core/detail/encoding/checksum.hpp"
#include "weft/core/detail/encoding/codec.hpp"
#include "weft/core/detail/io/text_reader.hpp"
#include "weft/data/detail/reading/opening.hpp"
#include "weft/data/detail/text/bpe_encoder.hpp"
#include "weft/data/detail/text/splitter.hpp"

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
    const bool has_fault = wording.kind == &InputStats::bad_lines;
    warnings.push_back(
        fmt::format("'{}' has {} ({} in all, the first on line {}{}); {}",
                    inputs.texts[static_cast<std::size_t>(found.input)].path.string(), wording.what,
                    faults.count, faults.first_line, has_fault ? ": " + found.first_fault : "",
                    wording.outcome));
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

std::vector<InputStats> gather_stats(const Communicator& ranks,
                                     const std::vector<InputStats>& own) {
  Encoder out;
  for (const InputStats& share : own) {
    out.number(share.input).text(share.first_fault).flag(share.starts_as_json);
    for (const auto kind : kinds) out.number((share.*kind).first_line).number((share.*kind).count);
    out.number(share.line_ends).number(share.bytes).number(share.crc);
  }
  std::vector<InputStats> joined;
  for (const std::string& shares : ranks.gather(out.bytes())) {
    for (Decoder in(shares); in.has_more();) {
      const std::int64_t input = in.number();
      if (joined.empty() || joined.back().input != input) joined.push_back({input});
      InputStats& whole = joined.back();
      if (const auto fault = in.text(); whole.first_fault.empty()) whole.first_fault = fault;
      if (in.flag()) whole.starts_as_json = true;
      for (const auto kind : kinds) {
        const std::int64_t line = whole.line_ends + in.number();
        (whole.*kind).note(line, in.number());
      }
      whole.line_ends += in.number();
      const std::int64_t bytes = in.number();
      whole.bytes += bytes;
      whole.crc = joined_crc(whole.crc, static_cast<std::uint32_t>(in.number()), bytes);
    }
  }
  return joined;
}

std::vector<SourceRecord> records_of(const std::vector<InputStats>& stats, const Inputs& inputs) {
  std::vector<SourceRecord> records;
  for (const InputStats& found : stats) {
    const TextInput& input = inputs.texts[static_cast<std::size_t>(found.input)];
    records.push_back(
        {input.path.filename().string(), fmt::format("{:08x} {} {}", found.crc, found.bytes,
                                                     input.is_json_lines ? "jsonl" : "text")});
  }
  return records;
}

void report_stats(const Communicator& ranks, const std::vector<InputStats>& stats,
                  const Inputs& inputs, TokenizerKind tokenizer, PackReport& report) {
  ranks.on_first_rank([&] {
    for (const InputStats& found : stats) {
      require_text(inputs.texts[static_cast<std::size_t>(found.input)].path, found.bytes,
                   found.nuls.count, found.invalid_bytes.count);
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
                    fmt::format("stretches of {} bytes in which no word ends", max_stretch_bytes()),
                    "they are cut there, where other tokenizers may merge across"}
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
