// Ranks work in *rounds*. In each, a rank reads a chunk of one task, or several small tasks; starts
// to send the parts; and receives, one at a time, all that others send it in that round. Readers
// announce their rounds beforehand, so a round involves only the ranks that have something in it,
// and a rank needs room for one chunk however many send to it. A rank on the same node is only told
// where the chunk lies; it takes its part from there, and sends back an acknowledgement.

#include "weft/checkpoint/detail/loading/shared_reads.hpp"

#include <cstring>
#include <deque>

#include "weft/checkpoint/detail/granularity.hpp"
#include "weft/comm/detail/group.hpp"
#include "weft/comm/detail/mpi/mpi_transport.hpp"
#include "weft/comm/detail/patterns/node_memory.hpp"

namespace weft::detail {
namespace {

constexpr std::size_t most_sends_in_a_round = 4096;

/// Blocks of a task that are read in one round.
struct Chunk {
  std::int64_t round;
  const ReadTask* task;
  std::int64_t first_block;
  std::int64_t end_block;
};

/// What a reader will send for one item: a message in each round from the first, unless it is
/// empty.
struct Receive {
  std::int64_t first_round = 0;
  int reader = 0;
  std::size_t item = 0;
  ElementType type = ElementType::u8;
  Region piece;
  Region box;
  Run run;  ///< Of the piece.
};

/// What must stay until a round's sends have ended.
struct SendBuffers {
  std::int64_t start = 0;  ///< Of its chunks, in this rank's shared memory.
  std::vector<std::vector<std::byte>> packs;
  std::size_t packs_in_use = 0;
  std::vector<std::unique_ptr<Pending>> sends;

  void wait() {
    for (const std::unique_ptr<Pending>& send : sends) send->wait();
    sends.clear();
    packs_in_use = 0;
  }

  std::byte* new_pack(std::size_t bytes) {
    if (packs_in_use == packs.size()) packs.emplace_back();
    std::vector<std::byte>& pack = packs[packs_in_use++];
    if (pack.size() < bytes || pack.size() > 4 * bytes) pack = std::vector<std::byte>(bytes);
    return pack.data();
  }
};

class SharedReads {
 public:
  SharedReads(const Communicator& ranks, std::span<const Item> items, BlockReader& reader,
              Unpacker& unpacker, DeferredFailure& failure)
      : ranks_(ranks),
        items_(items),
        reader_(reader),
        unpacker_(unpacker),
        failure_(failure),
        chunk_blocks_(std::max<std::int64_t>(granularity().chunk_bytes / reader.block_bytes(), 1)),
        chunk_bytes_(chunk_blocks_ * reader.block_bytes()),
        memory_(ranks, 2 * chunk_bytes_),
        received_(static_cast<std::size_t>(chunk_bytes_)) {
    earlier_.start = chunk_bytes_;
    // Groups of its own, since the program may have sends and receives under way.
    const auto watch = group_of(ranks).watch(operation);
    transport_ = group_of(ranks).control->split(0, ranks.rank());
    acknowledgements_ = transport_->split(0, ranks.rank());
  }

  void run(std::span<const ReadTask* const> tasks) {
    const std::vector<Receive> receives = receives_in(sparse_all_to_all(ranks_, schedule(tasks)));
    auto next_receive = receives.begin();
    std::vector<const Receive*> due;
    std::int64_t round = 0;
    for (; !chunks_.empty() || next_receive != receives.end() || !due.empty(); ++round) {
      read_and_send(round);
      while (next_receive != receives.end() && next_receive->first_round == round)
        due.push_back(&*next_receive++);
      const auto watch = group_of(ranks_).watch(operation);
      std::erase_if(due, [&](const Receive* expected) { return take(*expected, round); });
      // A rank may be a round ahead of those that it sends to.
      std::swap(sending_, earlier_);
      sending_.wait();
    }
    const auto watch = group_of(ranks_).watch(operation);
    earlier_.wait();
  }

 private:
  static constexpr const char* operation = "load_checkpoint";

  [[nodiscard]] Run run_of(const ReadTask& task, std::int64_t first_block,
                           std::int64_t end_block) const {
    const std::int64_t first = reader_.run_of(task, first_block).first;
    const Run last = reader_.run_of(task, end_block - 1);
    return {first, last.first + last.count - first};
  }

  /// Gives every chunk a round, and returns what each receiver is to expect.
  PeerMessages schedule(std::span<const ReadTask* const> tasks) {
    PeerMessages receives;
    std::int64_t round = 0;
    std::int64_t bytes_in_round = 0;
    std::size_t sends_in_round = 0;
    for (const ReadTask* task : tasks) {
      const Run run = run_of(*task, task->first_block, task->end_block);
      const std::int64_t bytes = run.count * size_of(task->type);
      if (bytes_in_round > 0 &&
          (bytes_in_round + bytes > chunk_bytes_ || sends_in_round > most_sends_in_a_round)) {
        ++round;
        bytes_in_round = 0;
        sends_in_round = 0;
      }
      for (const Overlap& overlap : task->overlaps) {
        for (const Receiver& receiver : overlap.receivers) {
          if (receiver.rank == ranks_.rank()) continue;
          Encoder& out = receives[receiver.rank]
                             .number(round)
                             .number(receiver.item)
                             .number(static_cast<int>(task->type));
          put_region(out, task->box);
          put_region(out, overlap.box);
          out.number(run.first).number(run.count);
          ++sends_in_round;
        }
      }
      for (std::int64_t block = task->first_block; block < task->end_block;
           block += chunk_blocks_) {
        if (block > task->first_block) ++round;
        chunks_.push_back({round, task, block, std::min(block + chunk_blocks_, task->end_block)});
      }
      bytes_in_round += bytes;
    }
    return receives;
  }

  // Stable, so that one reader's messages stay in the order that it sends them.
  static std::vector<Receive> receives_in(const PeerMessages& messages) {
    std::vector<Receive> receives;
    for (const auto& [reader, message] : messages) {
      for (Decoder in(message.bytes()); in.has_more();) {
        receives.push_back({in.number(),
                            reader,
                            static_cast<std::size_t>(in.number()),
                            static_cast<ElementType>(in.number()),
                            take_region(in),
                            take_region(in),
                            {in.number(), in.number()}});
      }
    }
    std::ranges::stable_sort(receives, {}, &Receive::first_round);
    return receives;
  }

  void read_and_send(std::int64_t round) {
    for (std::byte* buffer = memory_.own() + sending_.start;
         !chunks_.empty() && chunks_.front().round == round; chunks_.pop_front()) {
      const Chunk& chunk = chunks_.front();
      const ReadTask& task = *chunk.task;
      const Run in_chunk = run_of(task, chunk.first_block, chunk.end_block);
      failure_.attempt([&] { read(chunk, buffer); });
      for (const Overlap& overlap : task.overlaps) {
        const Run run = run_within(overlap.box, task.box, in_chunk);
        if (run.count > 0)
          send_overlap(overlap, task.type, run,
                       source_in(buffer, task, in_chunk.first, overlap.box));
      }
      buffer += in_chunk.count * size_of(task.type);
    }
  }

  void read(const Chunk& chunk, std::byte* buffer) {
    const ReadTask& task = *chunk.task;
    for (std::int64_t block = chunk.first_block; block < chunk.end_block; ++block) {
      const auto needs_it = [&](const Overlap& overlap) {
        return run_within(overlap.box, task.box, reader_.run_of(task, block)).count > 0;
      };
      if (std::ranges::any_of(task.overlaps, needs_it))
        reader_.read(task, block, buffer + (block - chunk.first_block) * reader_.block_bytes());
    }
  }

  void send_overlap(const Overlap& overlap, ElementType type, Run run, const Strided& source) {
    const std::byte* dense = source.place_of(run);
    const std::int64_t bytes = run.count * source.width;
    for (const Receiver& receiver : overlap.receivers) {
      if (receiver.rank == ranks_.rank()) continue;
      if (memory_.of(receiver.rank) != nullptr) {
        send_offset(source, receiver.rank);
        continue;
      }
      if (dense == nullptr) {
        std::byte* const pack = sending_.new_pack(static_cast<std::size_t>(bytes));
        packer_.gather(source, run, pack);
        dense = pack;
      }
      sending_.sends.push_back(transport_->start(
          {.operation = Operation::send, .sent = {dense, bytes}, .target = receiver.rank},
          nullptr));
    }
    for (const Receiver& receiver : overlap.receivers) {
      if (receiver.rank != ranks_.rank()) continue;
      const Destination own =
          destination_in(items_[static_cast<std::size_t>(receiver.item)], overlap.box);
      failure_.attempt([&] { unpacker_.unpack(own, type, run, source); });
    }
  }

  void send_offset(const Strided& source, int receiver) {
    const std::int64_t origin = source.base - memory_.own() + source.origin;
    std::byte* const note = sending_.new_pack(sizeof origin + 1);
    std::memcpy(note, &origin, sizeof origin);
    sending_.sends.push_back(transport_->start(
        {.operation = Operation::send, .sent = {note, sizeof origin}, .target = receiver},
        nullptr));
    sending_.sends.push_back(acknowledgements_->start({.operation = Operation::receive,
                                                       .received = {note + sizeof origin, 1},
                                                       .source = receiver},
                                                      nullptr));
  }

  void fetch(const Receive& expected, Run run, const Destination& destination) {
    Strided source =
        row_major(memory_.of(expected.reader), size_of(expected.type), expected.piece.shape);
    source.shape = expected.box.shape;
    transport_->run({.operation = Operation::receive,
                     .received = array_of_span(std::span(&source.origin, 1)),
                     .source = expected.reader},
                    nullptr);
    failure_.attempt([&] { unpacker_.unpack(destination, expected.type, run, source); });
    acknowledgements_->run(
        {.operation = Operation::send, .sent = {received_.data(), 1}, .target = expected.reader},
        nullptr);
  }

  void receive(const Receive& expected, Run run, const Destination& destination) {
    std::byte* const place = Unpacker::place_for(destination, expected.type, run);
    transport_->run({.operation = Operation::receive,
                     .received = {place != nullptr ? place : received_.data(),
                                  run.count * size_of(expected.type)},
                     .source = expected.reader},
                    nullptr);
    if (place == nullptr)
      failure_.attempt(
          [&] { unpacker_.unpack(destination, expected.type, run, received_.data()); });
  }

  /// Returns whether that was its last round.
  bool take(const Receive& expected, std::int64_t round) {
    const std::int64_t width = size_of(expected.type);
    const std::int64_t done = (round - expected.first_round) * (chunk_bytes_ / width);
    const Run in_chunk{expected.run.first + done,
                       std::min(chunk_bytes_ / width, expected.run.count - done)};
    if (const Run run = run_within(expected.box, expected.piece, in_chunk); run.count > 0) {
      const Destination destination = destination_in(items_[expected.item], expected.box);
      if (memory_.of(expected.reader) != nullptr) {
        fetch(expected, run, destination);
      } else {
        receive(expected, run, destination);
      }
    }
    return done + in_chunk.count == expected.run.count;
  }

  const Communicator& ranks_;
  std::span<const Item> items_;
  BlockReader& reader_;
  Unpacker& unpacker_;
  DeferredFailure& failure_;
  std::int64_t chunk_blocks_;
  std::int64_t chunk_bytes_;
  NodeMemory memory_;
  std::vector<std::byte> received_;
  std::unique_ptr<MpiTransport> transport_;
  std::unique_ptr<MpiTransport> acknowledgements_;
  std::deque<Chunk> chunks_;
  StridedCopier packer_;
  SendBuffers sending_;
  SendBuffers earlier_;
};

}  // namespace

void share_reads(const Communicator& ranks, std::span<const ReadTask* const> tasks,
                 std::span<const Item> items, BlockReader& reader, Unpacker& unpacker,
                 DeferredFailure& failure) {
  if (ranks.any(!tasks.empty())) SharedReads(ranks, items, reader, unpacker, failure).run(tasks);
}

}  // namespace weft::detail
