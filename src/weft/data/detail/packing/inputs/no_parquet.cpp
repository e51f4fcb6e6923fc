#include "weft/core/detail/fail.hpp"
#include "weft/data/detail/packing/inputs/parquet_file.hpp"

namespace weft::detail {

std::unique_ptr<ParquetFile> ParquetFile::open(const std::filesystem::path& path) {
  bad_input(
      "'{}' is Parquet, and this Weft was built without Arrow's libparquet. Build it with "
      "'scripts/build --parquet', or with Parquet_ROOT set to a libparquet such as conda-forge's; "
      "or convert the file to JSON Lines",
      path.string());
}

}  // namespace weft::detail
