#include "weft/checkpoint/detail/tiers/chunk_sender.hpp"

namespace weft::detail {

ChunkSender::ChunkSender(int receiver, Decoder request, const Snapshot* snapshot)
    : receiver_(receiver) {
  while (request.has_more()) {
    const std::string name(request.text());
    wanted_.push_back({{name, request.number(), request.number()},
                       snapshot != nullptr ? snapshot->image_of(name) : nullptr});
  }
}

bool ChunkSender::advance(Transport& transport, const std::filesystem::path& folder,
                          DeferredFailure& failure) {
  constexpr std::size_t most_read_ahead = 2;
  bool has_moved = !sent_.empty() && sent_.front().request->done();
  if (has_moved) {
    spare_ = std::move(sent_.front().buffer);
    sent_.pop_front();
  }
  while (!wanted_.empty() && (wanted_.front().image || sent_.size() < most_read_ahead)) {
    Chunk& chunk = sent_.emplace_back(std::move(wanted_.front()));
    wanted_.pop_front();
    const FileRange& range = chunk.range;
    if (!chunk.image) {
      chunk.buffer = std::exchange(spare_, {});
      chunk.buffer.resize(static_cast<std::size_t>(range.bytes));
      failure.attempt([&] {
        File::open(folder / range.file, Error::Kind::damaged).read_at(range.offset, chunk.buffer);
      });
    }
    const std::byte* const start =
        chunk.image ? chunk.image.get() + range.offset : chunk.buffer.data();
    chunk.request = transport.start(
        {.operation = Operation::send, .sent = {start, range.bytes}, .target = receiver_}, nullptr);
    has_moved = true;
  }
  return has_moved;
}

}  // namespace weft::detail
