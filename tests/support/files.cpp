#include "support/files.hpp"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <stdexcept>

#include "weft/core/random.hpp"

namespace weft::test {

TemporaryFolder::TemporaryFolder() {
  std::string name = (fs::temp_directory_path() / "weft-test-XXXXXX").string();
  if (::mkdtemp(name.data()) == nullptr) throw std::runtime_error("cannot make " + name);
  path_ = fs::canonical(name);
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

fs::path stored(const fs::path& name) {
  return fs::canonical(fs::read_symlink("/proc/self/exe").parent_path() / "../share/tests") / name;
}

std::string read_file(const fs::path& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + path.string());
  std::ostringstream contents;
  contents << file.rdbuf();
  return contents.str();
}

fs::path write_file(const fs::path& path, std::string_view contents) {
  std::ofstream file(path, std::ios::binary);
  if (!(file << contents << std::flush)) throw std::runtime_error("cannot write " + path.string());
  return path;
}

void flip_bit(const fs::path& path, std::size_t byte) {
  std::string contents = read_file(path);
  contents.at(byte) ^= 1;
  write_file(path, contents);
}

std::vector<std::string> names_in(const fs::path& folder) {
  std::vector<std::string> names;
  for (const auto& entry : fs::directory_iterator(folder)) names.push_back(entry.path().filename());
  std::ranges::sort(names);
  return names;
}

std::string gzipped(std::string_view contents) {
  z_stream stream{};
  deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + 16, 8, Z_DEFAULT_STRATEGY);
  std::string packed(deflateBound(&stream, contents.size()), '\0');
  stream.next_in = reinterpret_cast<const Bytef*>(contents.data());
  stream.avail_in = static_cast<uInt>(contents.size());
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = static_cast<uInt>(packed.size());
  deflate(&stream, Z_FINISH);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

std::string zstd_compressed(std::string_view contents) {
  std::string packed(ZSTD_compressBound(contents.size()), '\0');
  packed.resize(ZSTD_compress(packed.data(), packed.size(), contents.data(), contents.size(), 1));
  return packed;
}

std::string topical_text(int lines, int topics, std::uint64_t seed) {
  const Random random(seed);
  std::uint64_t position = 0;
  const auto below = [&](int count) {
    return static_cast<int>(random.bits(position++) % static_cast<std::uint64_t>(count));
  };
  std::string text;
  for (int line = 0; line < lines; ++line) {
    const auto topic = static_cast<char>('a' + below(topics));
    for (int words = 1 + below(24); words > 0; --words) {
      const int first_draw = below(20);
      const auto word = static_cast<char>('a' + std::min(first_draw, below(20)));
      text += {topic, 'o', word, words > 1 ? ' ' : '\n'};
    }
  }
  return text;
}

}  // namespace weft::test
