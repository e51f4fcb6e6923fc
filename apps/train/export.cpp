#include "train/export.hpp"

#include <algorithm>
#include <optional>

#include "common/vectors_file.hpp"
#include "weft/core/files.hpp"

namespace weft::app {
namespace {

Vector<const std::int64_t> consecutive_ids(const Vector<std::int64_t>& storage, std::int64_t first,
                                           std::int64_t count) {
  std::int64_t* const ids = storage.data();
  Kokkos::parallel_for(
      "weft::train::export_ids", Range(0, count),
      KOKKOS_LAMBDA(std::int64_t at) { ids[at] = first + at; });
  return Vector<const std::int64_t>(ids, static_cast<std::size_t>(count));
}

}  // namespace

void export_vectors(const Communicator& ranks, int width, const VectorsOf& vectors_of,
                    std::span<const Word> vocabulary, const std::filesystem::path& path,
                    const std::function<void()>& check, std::int64_t batch_bytes) {
  const auto dim = static_cast<std::size_t>(width);
  const std::int64_t words = std::ssize(vocabulary);
  const auto batch_rows =
      std::max<std::int64_t>(batch_bytes / static_cast<std::int64_t>(dim * sizeof(float)), 1);
  const auto ids = allocate<std::int64_t>("weft::train::export_ids", batch_rows);
  std::optional<AtomicFile> file;
  ranks.on_first_rank([&] {
    check();
    file.emplace(path).append(vectors_header(words, width));
  });

  std::string bytes;
  for (std::int64_t first = 0; first < words; first += batch_rows) {
    const std::int64_t count = ranks.rank() == 0 ? std::min(batch_rows, words - first) : 0;
    const Matrix<const float> rows = vectors_of(consecutive_ids(ids, first, count));
    ranks.on_first_rank([&] {
      Space().fence();  // the lookup has only been queued
      const auto on_host = Kokkos::create_mirror_view_and_copy(Kokkos::HostSpace(), rows);
      bytes.clear();
      for (std::size_t row = 0; row < on_host.extent(0); ++row) {
        append_vector(bytes, vocabulary[static_cast<std::size_t>(first) + row].text,
                      {&on_host(row, 0), dim});
      }
      file->append(bytes);
    });
  }
  ranks.on_first_rank([&] {
    check();
    file->commit();
  });
}

}  // namespace weft::app
