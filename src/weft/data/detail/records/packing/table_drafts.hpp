#pragma once

#include "weft/data/detail/records/packing/table_share.hpp"

namespace weft::detail {

/// The bytes of all ranks in order, on every rank. Collective.
std::string joined_over_ranks(const Communicator& ranks, std::string_view own);

/// Which items a rank takes: consecutive ones, with about as many bytes as the others get. Local.
Segment own_items(const Communicator& ranks, std::span<const std::int64_t> bytes);

/// Reads all tables into drafts in `scratch`, but for shares that an earlier launch has left there.
/// Returns all drafts in order, on every rank, or throws for the first fault. Collective.
///
/// Ranks start their shares at a line end, in the hope that it is not within quotes. Where a share
/// shows that it was, one rank reads the rest of that file again.
std::vector<TableDraft> draft_tables(Heartbeat& heartbeat,
                                     const std::vector<std::filesystem::path>& tables,
                                     const RecordPackOptions& options,
                                     const std::filesystem::path& scratch,
                                     RecordPackReport& report);

}  // namespace weft::detail
