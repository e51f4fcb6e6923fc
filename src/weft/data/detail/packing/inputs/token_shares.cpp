#include <algorithm>

#include "weft/core/detail/encoding/checksum.hpp"
#include "weft/core/detail/io/input/byte_reader.hpp"
#include "weft/data/detail/formats/megatron.hpp"
#include "weft/data/detail/packing/inputs/share_reader.hpp"
#include "weft/data/detail/reading/catalogue.hpp"

// Token files as items. A sequence ends at the separator, and with a row of an array, a sequence of
// Megatron's, or a file that is not a chunk of a pack.
namespace weft::detail {
namespace {

/// Some consecutive ids of one file.
struct IdBlock {
  std::vector<std::int64_t> ids;
  std::vector<char> is_last;  ///< For each: whether the file says that it ends a sequence.
  bool are_unsigned = false;
};

IdBlock read_id_block(StoredFile stored, std::int64_t first, std::int64_t count) {
  const TokenFile& facts = stored.facts;
  // A name may be negative, or as large as its type allows.
  if (!stored.pack && facts.type != ElementType::f32 && facts.type != ElementType::f64)
    stored.largest_id = UINT64_MAX;
  IdBlock block{std::vector<std::int64_t>(static_cast<std::size_t>(count)),
                std::vector<char>(static_cast<std::size_t>(count)), facts.type == ElementType::u64};
  const File file = reopen(stored);
  read_ids(stored, file, first, block.ids);
  const auto end_before = [&](std::int64_t position) {
    if (position > first && position <= first + count)
      block.is_last[static_cast<std::size_t>(position - first - 1)] = 1;
  };
  if (!stored.pack) end_before(facts.tokens);
  if (facts.format == TokenFile::Format::megatron)
    for_each_megatron_start(stored, first + 1, first + count + 1, end_before);
  if (facts.format == TokenFile::Format::npy) {
    const std::int64_t row = examine_token_file(file, std::nullopt).row_tokens;
    for (std::int64_t end = first - first % row; end <= first + count; end += row) end_before(end);
  }
  return block;
}

void encode_id_block(const IdBlock& block, std::optional<std::int64_t> separator,
                     Encoding& encoding) {
  for (std::size_t at = 0; at < block.ids.size(); ++at) {
    const bool is_separator = block.ids[at] == separator;
    if (!is_separator) encoding.add_item(block.ids[at], block.are_unsigned);
    if (is_separator || block.is_last[at] != 0) encoding.end_document(0);
  }
}

void add_to_checksum(const IdBlock& block, InputStats& stats) {
  std::vector<std::int64_t> pairs;
  pairs.reserve(2 * block.ids.size());
  for (std::size_t at = 0; at < block.ids.size(); ++at) {
    pairs.push_back(block.ids[at]);
    pairs.push_back(block.is_last[at] + (block.are_unsigned && block.ids[at] < 0 ? 2 : 0));
  }
  const std::string_view bytes(reinterpret_cast<const char*>(pairs.data()), 8 * pairs.size());
  stats.crc = crc_of(bytes, stats.crc);
  stats.bytes += std::ssize(bytes);
}

}  // namespace

void read_token_share(const ShareReader& reader, InputShare share, bool encodes,
                      const ShareReader::Breaks& breaks) {
  const std::int64_t block_ids = std::max<std::int64_t>(piece_bytes() / 8, 1);
  const Catalogue& catalogue = *reader.inputs.token_files;
  Encoding& encoding = reader.encoding;
  for (std::int64_t position = share.begin; position < share.end; share.begin = position) {
    InputStats stats;
    // A sequence may be open here. If it is not, the empty one is dropped when words are numbered.
    if (encodes) encoding.enter_document();
    do {
      const std::size_t file = catalogue.file_at(position);
      const std::int64_t end =
          std::min({position + block_ids, catalogue.starts[file + 1], share.end});
      const IdBlock block =
          read_id_block(catalogue.files[file], position - catalogue.starts[file], end - position);
      add_to_checksum(block, stats);
      if (encodes) encode_id_block(block, reader.inputs.separator, encoding);
      reader.heartbeat.advance(end - std::exchange(position, end));
    } while (position < share.end && !(breaks.is_due && breaks.is_due()));
    if (encodes && position == catalogue.starts.back()) encoding.end_document(0);
    if (encodes) encoding.leave_document(0);
    breaks.take({share.input, share.begin, position}, stats);
  }
}

}  // namespace weft::detail
