#include "weft/data/pack.hpp"

#include "weft/core/detail/encoding/codec.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/io/stamps.hpp"
#include "weft/core/detail/kernels/profile_region.hpp"
#include "weft/data/detail/formats/litpkds.hpp"
#include "weft/data/detail/packing/best_fit.hpp"
#include "weft/data/detail/packing/chunks.hpp"
#include "weft/data/detail/packing/existing_pack.hpp"
#include "weft/data/detail/packing/inputs/id_inputs.hpp"
#include "weft/data/detail/packing/inputs/inputs.hpp"

namespace weft {
namespace {

namespace fs = std::filesystem;

void check_options(const fs::path& folder, const PackOptions& options) {
  if (folder.empty()) detail::bad_input("the name of the folder to pack into is empty; give one");
  if (options.min_count < 1) detail::bad_input("min-count is {}; use 1 or more", options.min_count);
  if (options.chunk_size < 0 || options.chunk_size > detail::max_chunk_size) {
    detail::bad_input("chunk-size is {}; use 1 to {}, or 0 for the default", options.chunk_size,
                      detail::max_chunk_size);
  }
  if (options.row_length < 0 || options.row_length == 1 || options.row_length > 1 << 24) {
    detail::bad_input("row-length is {}; use 2 to 2^24, or 0 for no rows", options.row_length);
  }
  if (!options.prompt_field.empty() && options.prompt_field == options.field) {
    detail::bad_input("prompt-field and field are both '{}'; name the response as the field",
                      options.field);
  }
  if (!options.expression.empty() && options.tokenizer != TokenizerKind::bpe) {
    detail::bad_input(
        "the expression is '{}', but there is no tiktoken file; give one as the tokenizer",
        options.expression);
  }
  if ((options.tokenizer == TokenizerKind::bpe) == options.tokenizer_file.empty()) {
    detail::bad_input(
        "the tokenizer is {}, with the file '{}'; give a tokenizer.json for bpe, and only then",
        name_of(options.tokenizer), options.tokenizer_file.string());
  }
}

/// All that the output depends on. Empty if the inputs cannot be read again.
std::string identity_of(const detail::PackSource& source, const PackOptions& options) {
  if (!source.can_be_read_twice()) return {};
  // Count it up with any change to the drafts or the journals, or to the ids that a text gets.
  constexpr int layout = 1;
  detail::Encoder out;
  out.text("pack").number(layout).number(options.chunk_size);
  out.text(fmt::format("{} {} {}", options.json_lines ? static_cast<int>(*options.json_lines) : -1,
                       options.token_files.type ? name_of(*options.token_files.type) : "",
                       options.token_files.padding.value_or(INT64_MIN)));
  for (const auto& [key, value] : source.settings()) out.text(key).text(value);
  return detail::identity_of_inputs(out.bytes(), source.files());
}

void write_ids(detail::Heartbeat& heartbeat, const detail::ResumableJob& job,
               detail::PackSource& source, const PackOptions& options,
               detail::PackManifest& manifest, PackReport& report) {
  detail::ChunkFiles chunks(heartbeat, job);
  detail::IdSequence ids = source.prepare(job, manifest, report);
  if (options.row_length > 0 && manifest.row_length == 0) {
    manifest.row_length = options.row_length;
    ids = detail::in_rows(heartbeat, std::move(ids), manifest.separator.value_or(0),
                          options.row_length, report.warnings);
  }
  chunks.write(ids, manifest);
}

void write_anew(detail::Heartbeat& heartbeat, detail::PackSource& source, const fs::path& folder,
                const PackOptions& options, const detail::InputWatch& watch, PackReport& report) {
  const Communicator& ranks = heartbeat.ranks();
  detail::PackManifest manifest;
  manifest.settings = source.settings();
  manifest.chunk_size = options.chunk_size;
  std::string identity;
  ranks.on_first_rank([&] { identity = identity_of(source, options) + source.held_input(); });
  const auto check = [&](const fs::path& target) {
    detail::require_replaceable_by(target, manifest, options.overwrite);
  };
  detail::ResumableJob job(ranks, folder, check, identity);

  const auto work = [&] {
    try {
      write_ids(heartbeat, job, source, options, manifest, report);
    } catch (const Error& error) {
      if (error.kind() != Error::Kind::stopped)
        ranks.on_first_rank([&] { watch.check(); });  // which may be the cause
      throw;
    }
  };
  job.complete(work, [&] {
    watch.check();
    write_pack_manifest(job.output(), manifest);
    PackReport result = report;
    result.tokens = manifest.tokens;
    result.documents = manifest.documents;
    result.id_count = manifest.id_count;
    result.separator = manifest.separator;
    if (options.before_commit) options.before_commit(result);
  });
}

detail::InputWatch watch_inputs(const std::vector<fs::path>& files,
                                std::vector<std::string>& warnings) {
  detail::InputWatch watch;
  for (const fs::path& file : files) watch.add(file);
  detail::warn_of_repeats(files, warnings);
  return watch;
}

}  // namespace

void detail::pack_from(Heartbeat& heartbeat, PackSource& source, const fs::path& folder,
                       const PackOptions& options, PackReport& report) {
  const Communicator& ranks = heartbeat.ranks();
  InputWatch watch;
  ranks.on_first_rank([&] { watch = watch_inputs(source.files(), report.warnings); });
  std::string settings =
      fmt::format("folder {}, chunk-size {}", folder.string(), options.chunk_size);
  for (const auto& [key, value] : source.settings()) settings += fmt::format(", {} {}", key, value);
  ranks.require_same("pack", settings);
  if (options.row_length > 0 && source.settings()["separator"] == "none") {
    bad_input("row-length is {}, but there is no separator to end documents with; name one",
              options.row_length);
  }

  const ExistingPack existing = examine_folder(heartbeat, folder, source, options);
  report.reused = existing.is_reusable;
  if (!report.reused) write_anew(heartbeat, source, folder, options, watch, report);
  if (ranks.rank() == 0 && !existing.reason_to_replace.empty()) {
    report.warnings.push_back(
        fmt::format("'{}' was packed anew: {}", folder.string(), existing.reason_to_replace));
  }

  std::array<std::int64_t, 4> figures{-1, -1, -1, -1};
  ranks.on_first_rank([&] {
    const PackManifest packed = read_pack_manifest(folder);
    figures = {packed.tokens, packed.id_count, packed.documents.value_or(-1),
               packed.separator.value_or(-1)};
  });
  ranks.all_reduce(std::span(figures), Reduction::max);
  report.tokens = figures[0];
  report.id_count = figures[1];
  if (figures[2] >= 0) report.documents = figures[2];
  if (figures[3] >= 0) report.separator = figures[3];
}

PackReport pack_dataset(const Communicator& ranks, const std::vector<fs::path>& inputs,
                        const fs::path& folder, const PackOptions& options) {
  const detail::ProfileRegion region("weft::data::pack");
  ranks.together([&] { check_options(folder, options); });
  detail::Heartbeat heartbeat(
      ranks,
      {options.show_progress, options.should_stop,
       fmt::format("stopped while packing '{}'; run the same command again", folder.string())});
  PackReport report;
  detail::Inputs found = detail::find_inputs(ranks, inputs, folder, options, report.warnings);
  const PackOptions chosen = detail::take_ids_as_items(heartbeat, inputs, folder, options, found);
  const std::unique_ptr<detail::PackSource> source =
      found.are_tokens ? detail::token_source(heartbeat, inputs, folder, options)
                       : detail::text_source(heartbeat, found, chosen);
  detail::pack_from(heartbeat, *source, folder, options, report);
  return report;
}

}  // namespace weft
