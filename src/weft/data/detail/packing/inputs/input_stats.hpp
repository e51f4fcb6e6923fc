#pragma once

#include <string>
#include <vector>

#include "weft/core/detail/encoding/codec.hpp"
#include "weft/data/detail/formats/pack_manifest.hpp"
#include "weft/data/detail/packing/inputs/inputs.hpp"
#include "weft/data/detail/text/fault_count.hpp"

namespace weft::detail {

/// What reading one input, or one rank's share of it, has shown. Lines count from its start;
/// in Parquet they are rows.
struct InputStats {
  std::int64_t input = 0;
  std::int64_t bytes = 0;
  std::uint32_t crc = 0;
  std::int64_t line_ends = 0;
  FaultCount invalid_bytes = {};
  FaultCount overlong = {};
  FaultCount nuls = {};
  FaultCount repeated_fields = {};
  FaultCount bad_lines = {};
  std::string first_fault = {};  ///< Of the bad lines.
  bool starts_as_json = false;   ///< Though its name made it plain text.
};

void put_stats(Encoder& out, const InputStats& stats);
InputStats take_stats(Decoder& in);

/// Adds the stats of a share to those of its input, which are the last, or else come next.
void join_stats(std::vector<InputStats>& joined, const InputStats& share);

std::vector<SourceRecord> records_of(const std::vector<InputStats>& stats, const Inputs& inputs);

/// Adds the counts on all ranks, and the warnings on rank 0. Refuses what is no text. Collective.
void report_stats(const Communicator& ranks, const std::vector<InputStats>& stats,
                  const Inputs& inputs, TokenizerKind tokenizer, PackReport& report);

}  // namespace weft::detail
