#pragma once

#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "weft/data/detail/packing/inputs/cell_value.hpp"
#include "weft/data/detail/records/packing/number_text.hpp"
#include "weft/data/records.hpp"

namespace weft::detail {

/// What is wrong with a row, and the remedy. Whoever catches it knows the file and the line.
struct BadRow : std::runtime_error {
  explicit BadRow(const std::string& fault, bool may_be_skipped = true)
      : std::runtime_error(fault), is_skippable(may_be_skipped) {}

  bool is_skippable;  ///< Not if it casts doubt on the other rows too.
};

/// Turns a row's values into a record as drafts have it: each column in turn, with a `uint32` count
/// before the values of a list. Throws BadRow.
class RecordBuilder {
 public:
  static constexpr std::size_t max_record_bytes = 64 << 20;

  /// Throws an Error if a fill does not fit its column.
  explicit RecordBuilder(std::span<const RecordColumn> columns,
                         DecimalMark decimal = DecimalMark::likely_point);

  void start();

  /// For each column in turn: one value, or those of a list.
  void add(std::size_t column, std::span<const CellValue> values);

  [[nodiscard]] std::string_view record() const { return record_; }

  /// The columns of that record that were filled in, or are empty lists.
  [[nodiscard]] std::span<const std::size_t> missing() const { return missing_; }

  /// Why one of its keys may not be written as it is elsewhere; mostly empty.
  [[nodiscard]] const std::string& odd_key() const { return odd_key_; }

 private:
  [[noreturn]] void refuse(const CellValue& value, std::string_view fault,
                           bool is_skippable = true) const;
  [[nodiscard]] CellValue number_in(std::string_view text) const;
  [[nodiscard]] std::string reading_of(std::string_view text) const;
  [[nodiscard]] std::int64_t integer_of(const CellValue& value) const;
  [[nodiscard]] double real_of(const CellValue& value) const;
  std::uint64_t key_of(const CellValue& value);
  bool append(CellValue value);

  std::span<const RecordColumn> columns_;
  DecimalMark decimal_ = DecimalMark::point;
  std::vector<std::string> fills_;  // as they are stored; empty for none
  const RecordColumn* column_ = nullptr;
  std::string record_;
  std::vector<std::size_t> missing_;
  std::string odd_key_;
};

}  // namespace weft::detail
