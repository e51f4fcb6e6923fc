#include "weft/data/pack.hpp"

#include <set>
#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/io/staging.hpp"
#include "weft/core/detail/io/stamps.hpp"
#include "weft/core/detail/kernels/profile_region.hpp"
#include "weft/core/detail/launch_progress.hpp"
#include "weft/data/detail/formats/litpkds.hpp"
#include "weft/data/detail/packing/chunks.hpp"
#include "weft/data/detail/packing/existing_pack.hpp"
#include "weft/data/detail/packing/inputs.hpp"
#include "weft/data/detail/reading/opening.hpp"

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
  if ((options.tokenizer == TokenizerKind::bpe) == options.tokenizer_file.empty()) {
    detail::bad_input(
        "the tokenizer is {}, with the file '{}'; give a tokenizer.json for bpe, and only then",
        name_of(options.tokenizer), options.tokenizer_file.string());
  }
}

void write_anew(detail::Heartbeat& heartbeat, detail::PackSource& source, const fs::path& folder,
                const PackOptions& options, const detail::InputWatch& watch, PackReport& report) {
  const Communicator& ranks = heartbeat.ranks();
  std::optional<detail::StagedDirectory> staged;
  detail::PackManifest manifest;
  ranks.on_first_rank([&] {
    detail::note_work_begun();
    staged.emplace(folder, [&](const fs::path& target) {
      detail::require_replaceable_by(target, manifest, options.overwrite);
    });
  });
  const fs::path place = ranks.broadcast(staged ? staged->path().string() : "");

  manifest.settings = source.settings();
  manifest.chunk_size = options.chunk_size;
  try {
    detail::write_chunks(heartbeat, source.prepare(place, manifest, report), place, manifest);
    ranks.together([&] { source.clean_up(); });
    ranks.on_first_rank([&] { watch.check(); });
  } catch (const Error& error) {
    // A rank that left first might exit, and the launcher would then kill rank 0 as it tidies up.
    ranks.on_first_rank([&] {
      staged.reset();
      if (error.kind() != Error::Kind::stopped) watch.check();  // which may be the cause
    });
    throw;
  }
  ranks.on_first_rank([&] {
    const std::exception_ptr failure = detail::failure_of([&] {
      write_pack_manifest(place, manifest);
      PackReport result = report;
      result.tokens = manifest.tokens;
      result.documents = manifest.documents;
      result.id_count = manifest.id_count;
      result.separator = manifest.separator;
      if (options.before_commit) options.before_commit(result);
      staged->commit();
      detail::note_work_kept();
    });
    staged.reset();
    if (failure) std::rethrow_exception(failure);
  });
}

detail::InputWatch watch_inputs(const std::vector<fs::path>& files,
                                std::vector<std::string>& warnings) {
  detail::InputWatch watch;
  std::set<fs::path> seen;
  std::vector<fs::path> repeated;
  for (const fs::path& file : files) {
    watch.add(file);
    std::error_code is_a_pipe;
    if (!seen.insert(fs::canonical(file, is_a_pipe)).second && !is_a_pipe) repeated.push_back(file);
  }
  if (!repeated.empty())
    warnings.push_back("this is among the inputs twice, and is packed twice: " +
                       detail::name_for(repeated));
  return watch;
}

}  // namespace

PackReport pack_dataset(const Communicator& ranks, const std::vector<fs::path>& inputs,
                        const fs::path& folder, const PackOptions& options) {
  const detail::ProfileRegion region("weft::data::pack");
  ranks.together([&] { check_options(folder, options); });
  detail::Heartbeat heartbeat(
      ranks,
      {options.show_progress, options.should_stop,
       fmt::format("stopped while packing '{}'; run the same command again", folder.string())});
  PackReport report;
  const detail::Inputs found = detail::find_inputs(ranks, inputs, folder, options, report.warnings);
  const std::unique_ptr<detail::PackSource> source =
      found.are_tokens ? detail::token_source(heartbeat, inputs, folder, options)
                       : detail::text_source(heartbeat, found, options);
  detail::InputWatch watch;
  ranks.on_first_rank([&] { watch = watch_inputs(source->files(), report.warnings); });
  std::string settings =
      fmt::format("folder {}, chunk-size {}", folder.string(), options.chunk_size);
  for (const auto& [key, value] : source->settings())
    settings += fmt::format(", {} {}", key, value);
  ranks.require_same("pack", settings);

  const detail::ExistingPack existing = detail::examine_folder(heartbeat, folder, *source, options);
  report.reused = existing.is_reusable;
  if (!report.reused) write_anew(heartbeat, *source, folder, options, watch, report);
  if (ranks.rank() == 0 && !existing.reason_to_replace.empty()) {
    report.warnings.push_back(
        fmt::format("'{}' was packed anew: {}", folder.string(), existing.reason_to_replace));
  }

  std::array<std::int64_t, 4> figures{-1, -1, -1, -1};
  ranks.on_first_rank([&] {
    const detail::PackManifest packed = detail::read_pack_manifest(folder);
    figures = {packed.tokens, packed.id_count, packed.documents.value_or(-1),
               packed.separator.value_or(-1)};
  });
  ranks.all_reduce(std::span(figures), Reduction::max);
  report.tokens = figures[0];
  report.id_count = figures[1];
  if (figures[2] >= 0) report.documents = figures[2];
  if (figures[3] >= 0) report.separator = figures[3];
  return report;
}

}  // namespace weft
