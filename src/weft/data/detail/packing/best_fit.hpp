#pragma once

#include "weft/comm/detail/patterns/heartbeat.hpp"
#include "weft/data/detail/packing/id_sequence.hpp"

namespace weft::detail {

/// The same documents, whole, in rows of `row_length` that separators fill up. One that is longer
/// than a row is cut into full rows and a rest. Collective; `warnings` grows on rank 0.
///
/// It is best fit decreasing (Ding et al., 2024): the longest comes first, and each goes into the
/// fullest row that has room. That is done within each *window* of 2,048 rows' worth of ids,
/// for the documents that end there, so memory is bounded, and the ranks make no difference.
IdSequence in_rows(Heartbeat& heartbeat, IdSequence documents, std::int64_t separator,
                   std::int64_t row_length, std::vector<std::string>& warnings);

/// Tests lower it, alike on all ranks.
inline std::int64_t& rows_in_window() {
  static std::int64_t rows = 2048;
  return rows;
}

}  // namespace weft::detail
