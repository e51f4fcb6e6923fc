#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "weft/data/records.hpp"

namespace weft {

/// Reads a list such as "user=@1:key,rating:float,tags:key-list", of NAME:TYPE or NAME=SOURCE:TYPE.
/// `fills` is one value for all columns, or a list of NAME=VALUE. Local.
std::vector<RecordColumn> parse_columns(std::string_view columns, std::string_view fills = {});

struct RecordPackOptions {
  /// Those to keep. In a table without a header, they are its fields in order.
  std::vector<RecordColumn> columns = {};

  /// Whether to leave the records in the order of the inputs. Otherwise they are shuffled once, so
  /// that batches can be copied in long stretches, and `Records::split` is a random sample.
  bool keep_order = false;

  /// Whether a row that does not fit the columns is counted and left out, or an Error.
  bool skip_bad_lines = false;

  // These are about CSV and its kin. What is not given is found in the first rows of each file, and
  // it is an Error if they leave it open.

  std::string delimiter = {};       ///< Such as ",", "tab", "::", or "space" for any blanks.
  std::string list_delimiter = {};  ///< Between the values of a list, if not "|".
  std::string decimal = {};         ///< "point" or "comma".
  std::optional<bool> header = std::nullopt;
  std::int64_t skip_lines = 0;  ///< At the top of each file.
  bool quotes = true;           ///< If not, a quotation mark is a character like any other.

  /// About how many records each file gets. By default, as many as have 64 MiB.
  std::int64_t chunk_size = 0;

  /// Whether to replace a folder that has other records. One with other files is never replaced.
  bool overwrite = false;

  /// As in PackOptions.
  bool show_progress = false;
  std::function<bool()> should_stop = nullptr;
};

struct RecordPackReport {
  bool reused = false;  ///< The folder already held these records, and was left as it was.
  std::int64_t records = 0;
  std::int64_t skipped_lines = 0;

  /// What was odd about the inputs and how it was read, for the user. On rank 0 only.
  std::vector<std::string> warnings;
};

/// Packs files and folders of CSV, TSV or JSON Lines (plain, gzip or zstd), or of Parquet, for
/// `open_records`. `folder` appears whole or not at all. Its bytes depend only on the records, and
/// not on the files that they came in, nor on the number of ranks.
///
/// Collective. A call that was stopped or killed leaves its work in a hidden folder, and the same
/// call goes on from there, unless an input is a pipe.
RecordPackReport pack_records(const Communicator& ranks,
                              const std::vector<std::filesystem::path>& inputs,
                              const std::filesystem::path& folder,
                              const RecordPackOptions& options);

}  // namespace weft
