#include "weft/data/pack_records.hpp"

#include <map>
#include <set>

#include "weft/comm/detail/patterns/resumable_job.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/io/stamps.hpp"
#include "weft/core/detail/kernels/profile_region.hpp"
#include "weft/core/detail/text/spelling.hpp"
#include "weft/core/detail/text/utf8.hpp"
#include "weft/core/messages.hpp"
#include "weft/data/detail/records/packing/record_builder.hpp"
#include "weft/data/detail/records/packing/record_sort.hpp"
#include "weft/data/detail/records/packing/table_layout.hpp"

namespace weft {
namespace {

namespace fs = std::filesystem;

RecordColumn parse_column(std::string_view text) {
  RecordColumn column;
  const std::size_t colon = text.rfind(':');
  if (colon == std::string_view::npos ||
      !detail::set_type_named(detail::lower_case(detail::without_blanks(text.substr(colon + 1))),
                              column)) {
    detail::bad_input(
        "'{}' is not a column such as rating:float; give NAME:TYPE, where the type is int, float, "
        "double or key (for strings and ids), or one of those with -list after it",
        text);
  }
  text = text.substr(0, colon);
  const std::size_t equals = text.find('=');
  column.name = detail::without_blanks(text.substr(0, equals));
  if (equals != std::string_view::npos)
    column.source = detail::without_blanks(text.substr(equals + 1));
  return column;
}

void check_record_options(const fs::path& folder, const RecordPackOptions& options) {
  using detail::bad_input;
  if (folder.empty()) bad_input("the name of the folder to pack into is empty; give one");
  if (options.columns.empty() || options.columns.size() > detail::max_record_columns)
    bad_input("there are {} columns; name 1 to 4096", options.columns.size());
  std::set<std::string> names;
  for (const RecordColumn& column : options.columns) {
    if (column.name.empty() || !detail::is_utf8(column.name))
      bad_input("the name of the column '{}' is empty or not UTF-8; give another", column.name);
    if (!names.insert(column.name).second)
      bad_input("two columns are named '{}'; rename one, as in other={}", column.name, column.name);
    detail::position_in(detail::source_of(column));
  }
  const detail::RecordBuilder checks_the_fills(options.columns);
  detail::delimiter_named(options.delimiter);
  detail::delimiter_named(options.list_delimiter);
  if (const std::string mark = detail::lower_case(options.decimal);
      !mark.empty() && mark != "point" && mark != "comma")
    bad_input("the decimal mark is '{}'; use point or comma", options.decimal);
  if (options.skip_lines < 0) bad_input("skip-lines is {}; use 0 or more", options.skip_lines);
  if (options.chunk_size < 0 || options.chunk_size > 1 << 30)
    bad_input("chunk-size is {}; use 1 to 2^30, or 0 for the default", options.chunk_size);
}

/// All of the options that the work depends on.
std::string record_settings(const RecordPackOptions& options) {
  std::string text = fmt::format(
      "keep-order {}, skip-bad-lines {}, delimiter '{}', list-delimiter '{}', decimal '{}', header "
      "{}, skip-lines {}, quotes {}, chunk-size {}",
      options.keep_order, options.skip_bad_lines, options.delimiter, options.list_delimiter,
      options.decimal, options.header ? fmt::format("{}", *options.header) : "unknown",
      options.skip_lines, options.quotes, options.chunk_size);
  for (const RecordColumn& column : options.columns) {
    text += fmt::format(", {}={}:{}{}", column.name, column.source, column.type_name(),
                        column.fill ? " or " + *column.fill : "");
  }
  return text;
}

bool is_pipe(const fs::path& path) {
  std::error_code ignored;
  return !fs::is_regular_file(path, ignored) && !detail::is_folder(path);
}

/// Leaves a ResumableJob without a commit.
struct AlreadyPacked : std::exception {};

class RecordPacking {
 public:
  RecordPacking(detail::Heartbeat& heartbeat, const fs::path& folder,
                const RecordPackOptions& options)
      : heartbeat_(heartbeat), ranks_(heartbeat.ranks()), folder_(folder), options_(options) {
    manifest_.columns = options.columns;
    manifest_.is_shuffled = !options.keep_order;
  }

  RecordPackReport run(const std::vector<fs::path>& inputs) {
    std::string identity;
    ranks_.on_first_rank([&] {
      detail::recover(folder_);
      if (!detail::is_vacant(folder_)) require_replaceable(folder_);
      tables_ = detail::find_tables(inputs, folder_, report_.warnings);
      for (const fs::path& table : tables_) watch_.add(table);
      detail::warn_of_repeats(tables_, report_.warnings);
      if (std::ranges::none_of(tables_, is_pipe))
        identity = detail::identity_of_inputs("records 1, " + record_settings(options_), tables_);
    });
    try {
      detail::ResumableJob job(
          ranks_, folder_, [&](const fs::path& target) { require_replaceable(target); }, identity);
      job.complete([&] { write(job); },
                   [&] { detail::write_record_manifest(job.output(), manifest_); });
    } catch (const AlreadyPacked&) {
      ranks_.barrier();  // rank 0 has tidied up
      report_.reused = true;
    }
    for (std::string& warning : report_.warnings) warning = with_given_names(warning);
    return report_;
  }

 private:
  /// The fingerprint counts once it is known.
  void require_replaceable(const fs::path& target) const {
    const detail::RecordManifest packed = detail::require_only_records(target);
    const std::string columns = detail::description_of(packed.columns);
    std::string reason;
    if (!manifest_.fingerprint.empty() && packed.fingerprint != manifest_.fingerprint)
      reason = fmt::format("it has {}, and the inputs have {} that are not the same",
                           packed.starts.back(), report_.records);
    if (packed.is_shuffled != manifest_.is_shuffled) reason = "they differ in keep-order";
    if (columns != detail::description_of(manifest_.columns)) reason = "its columns are " + columns;
    if (reason.empty() || options_.overwrite) return;
    detail::bad_input(
        "'{}' holds other records: {}. Use another folder, or move this one away. To overwrite it "
        "would delete it, and no run that trained on it could then resume",
        target.string(), reason);
  }

  /// Rank 0 copies each pipe to a file, which all ranks can then read in parts.
  void share_tables(const fs::path& scratch) {
    detail::Encoder paths;
    heartbeat_.run("open", 0, [&] {
      for (std::size_t at = 0; at < tables_.size(); ++at) {
        const fs::path copy = scratch / fmt::format("piped-input-{}", at + 1);
        paths.text(tables_[at].string()).text((is_pipe(tables_[at]) ? copy : tables_[at]).string());
        if (!is_pipe(tables_[at])) continue;
        detail::File pipe = detail::File::open_stream(tables_[at]);
        detail::File file = detail::File::create(copy);
        std::vector<std::byte> bytes(1 << 20);
        for (std::size_t read = 0; (read = pipe.read(bytes)) > 0; heartbeat_.advance())
          file.append(std::span(bytes).first(read));
      }
    });
    const std::string all = ranks_.broadcast(paths.bytes());
    tables_.clear();
    for (detail::Decoder in(all); in.has_more();) {
      const std::string_view given = in.text();
      if (tables_.emplace_back(in.text()) != given) pipes_[tables_.back().string()] = given;
    }
  }

  /// Puts the names of the pipes in place of those of their copies.
  [[nodiscard]] std::string with_given_names(std::string message) const {
    for (const auto& [copy, pipe] : pipes_) {
      if (const std::size_t at = message.find(copy + '\''); at != std::string::npos)
        message.replace(at, copy.size(), pipe);
    }
    return printable(message);
  }

  /// Whether the folder has these records intact, in as many chunks.
  bool is_already_packed(std::size_t chunks) {
    if (!ranks_.any(ranks_.rank() == 0 && !detail::is_vacant(folder_))) return false;
    ranks_.on_first_rank([&] { require_replaceable(folder_); });
    detail::RecordManifest packed;
    ranks_.together([&] { packed = detail::read_record_manifest(folder_); });
    if (ranks_.any(packed.fingerprint != manifest_.fingerprint ||
                   (options_.chunk_size > 0 && packed.chunks.size() != chunks)))
      return false;
    try {
      detail::verify_records(heartbeat_, packed);
      return true;
    } catch (const Error& error) {
      if (error.kind() != Error::Kind::damaged) throw;
      if (ranks_.rank() == 0)
        report_.warnings.push_back(
            fmt::format("'{}' was packed anew: it was damaged", folder_.string()));
      return false;
    }
  }

  void write(const detail::ResumableJob& job) {
    share_tables(job.scratch());
    std::vector<detail::TableDraft> drafts;
    try {
      drafts = detail::draft_tables(heartbeat_, tables_, options_, job.scratch(), report_);
    } catch (const Error& error) {
      ranks_.on_first_rank([&] { watch_.check(); });  // which may be the cause
      throw Error(error.kind(), with_given_names(error.what()));
    }
    ranks_.on_first_rank([&] { watch_.check(); });
    detail::RecordSort sort(heartbeat_, drafts, options_, job.scratch());
    manifest_.fingerprint = sort.fingerprint();
    if (is_already_packed(sort.chunks())) throw AlreadyPacked();
    manifest_.chunks = sort.write_chunks(job.output());
  }

  detail::Heartbeat& heartbeat_;
  const Communicator& ranks_;
  const fs::path& folder_;
  const RecordPackOptions& options_;
  std::vector<fs::path> tables_;
  std::map<std::string, std::string> pipes_;  // by their copies
  detail::InputWatch watch_;
  detail::RecordManifest manifest_;
  RecordPackReport report_;
};

}  // namespace

std::vector<RecordColumn> parse_columns(std::string_view columns, std::string_view fills) {
  std::vector<RecordColumn> parsed;
  for (const std::string_view column : detail::split_at(columns, ','))
    parsed.push_back(parse_column(column));
  if (fills.empty()) return parsed;
  for (const std::string_view fill : detail::split_at(fills, ',')) {
    if (const std::size_t equals = fill.find('='); equals != std::string_view::npos) {
      parsed[detail::column_index(parsed, detail::without_blanks(fill.substr(0, equals)))].fill =
          detail::without_blanks(fill.substr(equals + 1));
      continue;
    }
    if (fill.size() < fills.size())
      detail::bad_input("the fills are '{}'; give one value, or NAME=VALUE for each", fills);
    for (RecordColumn& column : parsed) column.fill = fill;
  }
  return parsed;
}

RecordPackReport pack_records(const Communicator& ranks, const std::vector<fs::path>& inputs,
                              const fs::path& folder, const RecordPackOptions& options) {
  const detail::ProfileRegion region("weft::data::pack");
  ranks.together([&] { check_record_options(folder, options); });
  ranks.require_same("pack",
                     fmt::format("folder {}, {}", folder.string(), record_settings(options)));
  detail::Heartbeat heartbeat(
      ranks,
      {options.show_progress, options.should_stop,
       fmt::format("stopped while packing '{}'; run the same command again", folder.string())});
  return RecordPacking(heartbeat, folder, options).run(inputs);
}

}  // namespace weft
