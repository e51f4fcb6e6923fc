#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace weft::test {

namespace fs = std::filesystem;

/// A new, empty folder that is removed with this object.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  [[nodiscard]] const fs::path& path() const { return path_; }
  fs::path operator/(const fs::path& name) const { return path_ / name; }

 private:
  fs::path path_;
};

/// A file of the folder `tests`. It is found from the program's own place, so that a bundle can
/// move.
fs::path stored(const fs::path& name);

std::string read_file(const fs::path& path);

/// Returns `path`.
fs::path write_file(const fs::path& path, std::string_view contents);

void flip_bit(const fs::path& path, std::size_t byte);

/// Sorted, hidden ones included.
std::vector<std::string> names_in(const fs::path& folder);

std::string gzipped(std::string_view contents);
std::string zstd_compressed(std::string_view contents);

/// Lines of words from `topics` disjoint vocabularies of 20 words, each line on one topic. The
/// words of topic 2 start with 'c'. The text is a function of the arguments alone.
std::string topical_text(int lines, int topics = 8, std::uint64_t seed = 1);

}  // namespace weft::test
