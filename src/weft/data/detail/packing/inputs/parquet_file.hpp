#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "weft/data/detail/packing/inputs/cell_value.hpp"

namespace weft::detail {

/// Reads the columns that packing needs, a page at a time. Failures are Errors that name the file.
class ParquetFile {
 public:
  enum class Kind { text, ids };

  /// One row of a column.
  struct Cell {
    bool is_null = false;  ///< Or a list with a null in it.
    std::string_view text = {};
    std::span<const std::int64_t> ids = {};
    bool are_unsigned = false;  ///< Then a negative id stands for one of 2^63 or more.
  };

  /// Gives the next row, which is valid until the next call.
  using Cursor = std::function<Cell()>;

  /// Throws in a build without libparquet.
  static std::unique_ptr<ParquetFile> open(const std::filesystem::path& path);

  ParquetFile() = default;
  ParquetFile(const ParquetFile&) = delete;
  ParquetFile& operator=(const ParquetFile&) = delete;
  virtual ~ParquetFile() = default;

  /// The number of rows in each row group.
  [[nodiscard]] virtual std::vector<std::int64_t> row_groups() const = 0;

  /// Throws unless there is such a column, of one of those kinds.
  [[nodiscard]] virtual Kind kind_of(const std::string& column) const = 0;

  /// The result must not outlive the file.
  virtual Cursor read(int row_group, const std::string& column) = 0;

  /// The same for records: a row is one value, or all of a list. A null list is empty.
  using ValueCursor = std::function<std::span<const CellValue>()>;

  /// Throws unless there is such a column of numbers or texts, which `is_list` or not.
  virtual void require_values(const std::string& column, bool is_list) const = 0;
  virtual ValueCursor read_values(int row_group, const std::string& column, bool is_list) = 0;
};

}  // namespace weft::detail
