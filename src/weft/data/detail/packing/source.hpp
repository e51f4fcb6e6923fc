#pragma once

#include <memory>

#include "weft/comm/detail/patterns/heartbeat.hpp"
#include "weft/comm/detail/patterns/resumable_job.hpp"
#include "weft/data/detail/formats/pack_manifest.hpp"
#include "weft/data/detail/packing/id_sequence.hpp"
#include "weft/data/detail/packing/inputs/inputs.hpp"

namespace weft::detail {

/// Where the ids of a packed folder come from.
class PackSource {
 public:
  PackSource() = default;
  PackSource(const PackSource&) = delete;
  PackSource& operator=(const PackSource&) = delete;
  virtual ~PackSource() = default;

  [[nodiscard]] virtual PackSettings settings() const = 0;
  [[nodiscard]] virtual std::vector<std::filesystem::path> files() const = 0;
  [[nodiscard]] virtual bool can_be_read_twice() const { return true; }

  /// The checksum, on rank 0, of input that is already in memory and so is not among `files`.
  [[nodiscard]] virtual std::string held_input() const { return {}; }

  /// Reads the inputs only for their checksums, which rank 0 gets. Collective.
  virtual std::vector<SourceRecord> checksum_inputs() = 0;

  /// Finds the ids. It sets the manifest's id count and separator on all ranks, and its sources,
  /// documents and vocabulary on rank 0. Collective.
  virtual IdSequence prepare(const ResumableJob& job, PackManifest& manifest,
                             PackReport& report) = 0;
};

/// Makes `folder` hold the source's ids, unless it already does. Collective.
void pack_from(Heartbeat& heartbeat, PackSource& source, const std::filesystem::path& folder,
               const PackOptions& options, PackReport& report);

// Both are collective, and keep their arguments.
std::unique_ptr<PackSource> text_source(Heartbeat& heartbeat, const Inputs& inputs,
                                        const PackOptions& options);
std::unique_ptr<PackSource> token_source(Heartbeat& heartbeat,
                                         const std::vector<std::filesystem::path>& paths,
                                         const std::filesystem::path& output,
                                         const PackOptions& options);

}  // namespace weft::detail
