#pragma once

#include "weft/data/detail/packing/draft/draft_writer.hpp"
#include "weft/data/detail/packing/id_sequence.hpp"
#include "weft/data/detail/packing/inputs/share_reader.hpp"

// Until it is known where they go, ids are kept in *draft* files: one for each rank and launch, in
// the scratch folder.
namespace weft::detail {

/// The ids of one InputShare, and what else came of it.
struct DraftSpan {
  InputShare share;
  InputStats stats;
  std::string file = {};
  std::int64_t first = 0;  ///< Among the ids of the file.
  std::int64_t count = 0;
  std::int64_t documents = 0;
  std::int64_t largest_id = 0;  ///< Of those that came as lists.
};

std::string encode_span(const DraftSpan& span);

/// Those that journals vouch for, and whose ids are still there, in order. It removes all other
/// draft files. Collective.
std::vector<DraftSpan> finished_spans(const Communicator& ranks,
                                      const std::filesystem::path& scratch, ElementType type);

/// All ranks' spans, in order. Collective.
std::vector<DraftSpan> gather_spans(const Communicator& ranks, const std::vector<DraftSpan>& own,
                                    std::vector<DraftSpan> earlier = {});

/// This rank's even part of all that the spans leave to do. Only rank 0 has the job's pipes.
std::vector<InputShare> own_shares(const Communicator& ranks, const Inputs& inputs,
                                   const std::vector<DraftSpan>& finished);

/// Of `u16` or `i32`.
IdSequence sequence_of(const std::vector<DraftSpan>& spans, const std::filesystem::path& scratch,
                       ElementType type);

}  // namespace weft::detail
