#include "weft/data/detail/formats/megatron.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include "weft/core/detail/encoding/little_endian.hpp"
#include "weft/core/detail/fail.hpp"

namespace weft::detail {
namespace {

using namespace std::string_view_literals;

class MegatronIndex {
 public:
  explicit MegatronIndex(const std::filesystem::path& tokens)
      : file_(File::open(index_beside(tokens), Error::Kind::damaged)) {
    std::string header(header_bytes, '\0');
    const std::size_t count = file_.read(std::as_writable_bytes(std::span(header)));
    if (count >= 9 && !header.starts_with("MMIDIDX\0\0"sv))
      file_is_unsupported(file_.path(),
                          "it does not start as Megatron's mmap index does; move it away, and name "
                          "the type of the ids");
    require(count == header.size(), "it ends inside its header");
    // Paddle and fairseq add the last two.
    using enum ElementType;
    constexpr std::array types{u8, i8, i16, i32, i64, f64, f32, u16, u32, u64};
    const auto version = number_at<std::uint64_t>(header, 9);
    const std::size_t code = number_at<std::uint8_t>(header, 17);
    if (version != 1 || code < 1 || code > types.size()) {
      file_is_unsupported(
          file_.path(),
          fmt::format(
              "it has version {} and type {}, not 1 and one of 1 to 10; convert its ids to .npy",
              version, code));
    }
    type = types[code - 1];
    sequences = number_at<std::int64_t>(header, 18);
    boundaries = number_at<std::int64_t>(header, 26);
    const std::int64_t size = file_.size();
    const bool are_sane =
        sequences >= 0 && sequences <= size && boundaries >= 1 && boundaries <= size;
    const std::int64_t extra =
        are_sane ? size - header_bytes - 12 * sequences - 8 * boundaries : -1;
    // A multimodal index has a byte more for each sequence.
    require(are_sane && (extra == 0 || extra == sequences),
            fmt::format("{} bytes do not fit {} sequences and {} document boundaries", size,
                        sequences, boundaries));
  }

  [[nodiscard]] auto lengths(std::int64_t first, std::int64_t count) const {
    return read<std::int32_t>(header_bytes + 4 * first, count);
  }
  [[nodiscard]] auto offsets(std::int64_t first, std::int64_t count) const {
    return read<std::int64_t>(header_bytes + 4 * sequences + 8 * first, count);
  }
  [[nodiscard]] auto documents(std::int64_t first, std::int64_t count) const {
    return read<std::int64_t>(header_bytes + 12 * sequences + 8 * first, count);
  }

  void require(bool holds, std::string_view reason) const {
    if (!holds) file_is_damaged(file_.path(), reason);
  }

  ElementType type = ElementType::u16;
  std::int64_t sequences = 0;
  std::int64_t boundaries = 0;

 private:
  static constexpr std::int64_t header_bytes = 34;

  template <class T>
  [[nodiscard]] std::vector<T> read(std::int64_t offset, std::int64_t count) const {
    std::vector<T> values(static_cast<std::size_t>(count));
    file_.read_at(offset, std::as_writable_bytes(std::span(values)));
    return values;
  }

  File file_;
};

}  // namespace

std::filesystem::path index_beside(std::filesystem::path tokens) {
  return tokens.replace_extension(".idx");
}

void parse_megatron_index(StoredFile& stored) {
  const MegatronIndex index(stored.facts.path);
  stored.facts.type = index.type;
  stored.facts.documents = index.boundaries - 1;
  index.require(index.documents(0, 1)[0] == 0 &&
                    index.documents(index.boundaries - 1, 1)[0] == index.sequences,
                "its documents do not cover its sequences");
  if (index.sequences == 0) return;
  const std::int64_t offset = index.offsets(index.sequences - 1, 1)[0];
  const std::int64_t length = index.lengths(index.sequences - 1, 1)[0];
  index.require(index.offsets(0, 1)[0] == 0 && offset >= 0 && offset <= max_file_tokens &&
                    offset % size_of(index.type) == 0 && length >= 0,
                "its first or last sequence is out of place");
  stored.facts.tokens = offset / size_of(index.type) + length;
}

void for_each_megatron_start(const StoredFile& stored, std::int64_t first, std::int64_t end,
                             const std::function<void(std::int64_t)>& take) {
  const MegatronIndex index(stored.facts.path);
  const std::int64_t width = size_of(index.type);
  const auto sequences_before = [&](std::int64_t position) {
    std::int64_t low = 0;
    for (std::int64_t high = index.sequences; low < high;) {
      const std::int64_t middle = low + (high - low) / 2;
      if (index.offsets(middle, 1)[0] < position * width) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low;
  };
  const std::int64_t skipped = sequences_before(first);
  const std::vector<std::int64_t> offsets = index.offsets(skipped, sequences_before(end) - skipped);
  index.require(std::ranges::is_sorted(offsets), "its sequences are out of order");
  for (const std::int64_t offset : offsets) take(offset / width);
}

void verify_megatron_index(const StoredFile& stored, const std::function<void()>& heartbeat) {
  constexpr std::int64_t at_once = 1 << 16;
  const MegatronIndex index(stored.facts.path);
  std::int64_t expected = 0;
  for (std::int64_t first = 0; first < index.sequences; first += at_once, heartbeat()) {
    const std::int64_t count = std::min(at_once, index.sequences - first);
    const auto lengths = index.lengths(first, count);
    const auto offsets = index.offsets(first, count);
    for (std::size_t at = 0; at < lengths.size(); ++at) {
      if (offsets[at] != expected || lengths[at] < 0) {
        index.require(false, fmt::format("sequence {} does not follow the one before it",
                                         first + static_cast<std::int64_t>(at)));
      }
      expected += lengths[at] * size_of(index.type);
    }
  }
  for (std::int64_t first = 0; first < index.boundaries; first += at_once, heartbeat()) {
    const std::int64_t count = std::min(at_once + 1, index.boundaries - first);
    index.require(std::ranges::is_sorted(index.documents(first, count)),
                  "its documents are out of order");
  }
}

}  // namespace weft::detail
