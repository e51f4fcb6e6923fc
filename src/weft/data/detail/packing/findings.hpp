#pragma once

#include <string>
#include <vector>

#include "weft/data/detail/formats/pack_manifest.hpp"
#include "weft/data/detail/packing/inputs.hpp"
#include "weft/data/detail/text/blemishes.hpp"

namespace weft::detail {

/// What reading one input, or one rank's share of it, has shown. Lines count from its start.
struct Findings {
  std::int64_t input = 0;
  std::int64_t bytes = 0;
  std::uint32_t crc = 0;
  std::int64_t line_ends = 0;
  Blemishes invalid_bytes = {};
  Blemishes overlong = {};
  Blemishes bad_lines = {};
  std::string first_fault = {};  ///< Of the bad lines.
  bool starts_as_json = false;   ///< Though its name made it plain text.
};

/// Joins the shares, and gives rank 0 the findings for each input. Collective.
std::vector<Findings> join_findings(const Communicator& ranks, const std::vector<Findings>& own);

std::vector<SourceRecord> records_of(const std::vector<Findings>& findings, const Inputs& inputs);

/// Adds the counts on all ranks, and the warnings on rank 0. Collective.
void report_findings(const Communicator& ranks, const std::vector<Findings>& findings,
                     const Inputs& inputs, TokenizerKind tokenizer, PackReport& report);

}  // namespace weft::detail
