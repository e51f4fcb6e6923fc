#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "weft/comm/communicator.hpp"
#include "weft/core/verify_options.hpp"

namespace weft {

class Records;

namespace detail {
struct RecordManifest;

/// Some consecutive records of a folder's.
struct RecordRange {
  std::shared_ptr<const RecordManifest> manifest;
  std::int64_t first = 0;
  std::int64_t count = 0;
};

const RecordRange& range_of(const Records& records);
}  // namespace detail

/// What a column holds: `std::int64_t`, `float`, `double`, or for a key `std::uint64_t`.
enum class ColumnType { i64, f32, f64, key };

struct RecordColumn {
  std::string name;
  ColumnType type = ColumnType::i64;
  bool is_list = false;  ///< Then a record has any number of values.

  // The rest is only for packing.

  /// Where the inputs have it, if not under `name`: a header's name, a path such as "user.id" in
  /// JSON or Parquet, or "@1" for the first field of each row.
  std::string source = {};

  /// Stands in for a missing value, which is otherwise an Error. A missing list is empty.
  std::optional<std::string> fill = std::nullopt;

  /// "int", "float", "double" or "key", with "-list" after it for a list.
  [[nodiscard]] std::string type_name() const;
};

/// The key that a text gets in a column of keys: the XXH3-64 of its bytes. An integer gets that of
/// its decimal digits. It is part of the format, and never changes. Local.
std::uint64_t record_key(std::string_view text);

/// A table that `pack_records` made, or a stretch of one. Copies are cheap, and threads may share
/// one. All calls but `verify` are local.
class Records {
 public:
  [[nodiscard]] std::int64_t size() const { return range_.count; }
  [[nodiscard]] const std::vector<RecordColumn>& columns() const;

  /// False if it was packed with `keep_order`.
  [[nodiscard]] bool is_shuffled() const;

  /// `count` records from position `first` on, as a table of their own.
  [[nodiscard]] Records slice(std::int64_t first, std::int64_t count) const;

  /// The records to train on, and the last `fraction` of them all, which is held out. That is a
  /// random sample if they are shuffled.
  [[nodiscard]] std::pair<Records, Records> split(double fraction) const;

  /// All values of a column, in host memory; those of lists end to end. T must be its type.
  template <Element T>
  [[nodiscard]] std::vector<T> read(std::string_view column) const {
    std::vector<T> values(count_values(column, element_type_of<T>()));
    read_values(column, std::as_writable_bytes(std::span(values)));
    return values;
  }

  /// Where each record's list starts among those values, and then their number.
  [[nodiscard]] std::vector<std::int64_t> read_offsets(std::string_view column) const;

  /// Tells tables apart, wherever they lie. It covers the columns, every value and the order.
  [[nodiscard]] std::string fingerprint() const;

  /// Checks every checksum of the whole folder. Collective: the ranks share the work.
  void verify(const Communicator& ranks, const VerifyOptions& options = {}) const;

 private:
  friend const detail::RecordRange& detail::range_of(const Records& records);
  friend Records open_records(const Communicator& ranks, const std::filesystem::path& folder);
  explicit Records(detail::RecordRange range) : range_(std::move(range)) {}

  [[nodiscard]] std::size_t count_values(std::string_view column, ElementType type) const;
  void read_values(std::string_view column, std::span<std::byte> values) const;

  detail::RecordRange range_;
};

/// Checks the manifest, and the header and size of each file. Collective.
Records open_records(const Communicator& ranks, const std::filesystem::path& folder);

/// Whether `path` is a folder of records, sound or not, and so not one of tokens. Local.
bool holds_records(const std::filesystem::path& path);

}  // namespace weft
