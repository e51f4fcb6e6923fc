#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "weft/comm/detail/patterns/heartbeat.hpp"
#include "weft/core/detail/encoding/codec.hpp"
#include "weft/data/detail/packing/inputs/inputs.hpp"
#include "weft/data/detail/text/fault_count.hpp"
#include "weft/data/pack_records.hpp"

// Inputs are cut into *shares*, whatever the ranks. Each is read into a *draft* file, which has its
// records one after another, each behind its size as a `uint32`.
namespace weft::detail {

struct TableShare {
  std::size_t input = 0;
  InputFormat format = InputFormat::text;  ///< Text is delimited.
  std::int64_t begin = 0;                  ///< Stored bytes, or the row groups of Parquet.
  std::int64_t end = 0;
  std::int64_t stored_bytes = 0;

  [[nodiscard]] std::string draft_name() const;
  void encode(Encoder& out) const;
  static TableShare decode(Decoder& in);
};

/// What reading a share has shown. Lines count from its start.
struct TableDraft {
  /// Something that may happen in many rows.
  struct Note : FaultCount {
    std::string first_text;

    void add(std::int64_t line, std::string_view text) {
      if (count == 0) first_text = text;
      note(line);
    }
  };

  TableShare share;
  std::int64_t records = 0;
  std::int64_t bytes = 0;
  std::int64_t lines = 0;
  std::vector<std::int64_t> missing = {};  ///< In each column.
  Note skipped = {};
  Note odd_keys = {};
  Note totals = {};  ///< Rows that start with a word such as "Total".

  /// What ended the reading. It counts only if all shares before this one are sound.
  Note fault = {};

  /// The share ends within a quoted field or the titles, so the next did not start at a row.
  bool ends_early = false;

  [[nodiscard]] bool is_sound() const { return fault.count == 0 && !ends_early; }
  void encode(Encoder& out) const;
  static TableDraft decode(Decoder& in);
};

/// What the starts of some tables have shown.
struct TableSurvey {
  std::vector<std::string> warnings;
  std::string without_names;     ///< A file whose fields are taken in the order of the columns.
  bool has_other_order = false;  ///< Than that, in some header.
};

/// Tells the format by the contents, and checks that the columns are there. Local.
std::vector<TableShare> shares_of_table(std::size_t input, const std::filesystem::path& path,
                                        const RecordPackOptions& options, TableSurvey& survey);

/// Writes and syncs the share's draft in `scratch`. Local.
TableDraft read_table_share(const TableShare& share, const std::filesystem::path& path,
                            const RecordPackOptions& options, const std::filesystem::path& scratch,
                            Heartbeat& heartbeat);

}  // namespace weft::detail
