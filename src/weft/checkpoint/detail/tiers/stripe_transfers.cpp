// Stripes travel in *chunks*. A receiver tells each source which it wants, and then both go through
// that list in order, so messages need no tags. A source keeps a few chunks on their way to each
// receiver, and a receiver writes one *batch* of chunks while the next arrives. Neither waits for
// any third rank, so none can be stuck.

#include "weft/checkpoint/detail/tiers/stripe_transfers.hpp"

#include <array>
#include <deque>
#include <list>

#include "weft/checkpoint/detail/granularity.hpp"
#include "weft/checkpoint/detail/saving/background_task.hpp"
#include "weft/checkpoint/detail/tiers/chunk_sender.hpp"
#include "weft/comm/detail/group.hpp"
#include "weft/comm/detail/mpi/mpi_transport.hpp"
#include "weft/core/detail/io/output/staging.hpp"
#include "weft/core/detail/memory/keep_until_exit.hpp"
#include "weft/state/detail/device_memory.hpp"

namespace weft::detail {
namespace {

// Between polls a batch must be large, or a save would take many steps. Else it should fit the
// cache.
constexpr std::int64_t chunks_in_a_polled_batch = 512;
constexpr std::int64_t chunks_in_an_awaited_batch = 2;

void xor_into(std::byte* __restrict target, const std::byte* __restrict other, std::int64_t bytes) {
  constexpr std::int64_t block = 64;  // a fixed length, which compilers turn into SIMD
  std::int64_t at = 0;
  for (; at + block <= bytes; at += block) {
    for (std::int64_t lane = 0; lane < block; ++lane) target[at + lane] ^= other[at + lane];
  }
  for (; at < bytes; ++at) target[at] ^= other[at];
}

}  // namespace

struct StripeTransfers::Impl {
  struct Chunk {
    const StripedFile* file;
    const Stripe* stripe;
    std::int64_t bytes;
    bool ends_file = false;

    [[nodiscard]] std::int64_t room() const { return bytes * std::ssize(stripe->sources); }
  };

  struct Batch {
    std::span<const Chunk> chunks;
    std::shared_ptr<std::byte> memory;
    std::int64_t capacity = 0;
  };

  explicit Impl(const Stores& all) : stores(all) {
    const Communicator& ranks = stores.ranks();
    // A group of its own, since the program goes on communicating.
    const auto watch = group_of(ranks).watch(operation);
    transport = group_of(ranks).control->split(0, ranks.rank());
  }

  void start(const std::string& checkpoint, const Snapshot* snapshot) {
    const Communicator& ranks = stores.ranks();
    name = checkpoint;
    read_failure = write_failure = {};
    writer.reset();
    chunks.clear();
    PeerMessages requests;
    for (const StripedFile& file : files) {
      for (const Stripe& stripe : file.stripes) {
        for (std::int64_t done = 0; done < stripe.bytes; done += chunks.back().bytes) {
          const std::int64_t bytes = std::min(stripe.bytes - done, granularity().chunk_bytes);
          chunks.push_back({&file, &stripe, bytes});
          for (const StripeSource& source : stripe.sources)
            requests[source.rank].text(source.file).number(source.offset + done).number(bytes);
        }
      }
      if (!file.stripes.empty()) chunks.back().ends_file = true;
    }
    unposted = chunks;
    // Room for the least batch, so that no rank can fail to take its part.
    ranks.together([&] {
      const auto largest = std::ranges::max_element(chunks, {}, &Chunk::room);
      for (Batch& batch : batches) {
        if (memory == nullptr && !chunks.empty()) make_room(batch, largest->room());
      }
    });
    for (const auto& [rank, request] : sparse_all_to_all(ranks, requests))
      senders.emplace_back(rank, Decoder(request.bytes()), snapshot);
  }

  static void make_room(Batch& batch, std::int64_t bytes) {
    if (bytes <= batch.capacity) return;
    batch.memory = allocate_staging(bytes, false);
    batch.capacity = bytes;
  }

  void post(Batch& batch, bool waits) {
    std::int64_t wanted = 0;
    const std::int64_t most =
        granularity().chunk_bytes * (waits ? chunks_in_an_awaited_batch : chunks_in_a_polled_batch);
    for (auto chunk = unposted.begin(); chunk != unposted.end() && wanted < most; ++chunk)
      wanted += chunk->room();
    if (memory == nullptr) (void)failure_of([&] { make_room(batch, wanted); });
    std::int64_t used = 0;
    std::size_t count = 0;
    for (const Chunk& chunk : unposted) {
      if (used + chunk.room() > (memory != nullptr ? wanted : std::min(wanted, batch.capacity)))
        break;
      for (const StripeSource& source : chunk.stripe->sources) {
        std::byte* const place = (memory != nullptr ? memory : batch.memory.get()) + used;
        receives.push_back(transport->start({.operation = Operation::receive,
                                             .received = {place, chunk.bytes},
                                             .source = source.rank},
                                            nullptr));
        used += chunk.bytes;
      }
      ++count;
    }
    if (memory != nullptr) memory += used;
    batch.chunks = unposted.first(memory != nullptr ? 0 : count);
    unposted = unposted.subspan(count);
  }

  void write(Batch& batch) {
    std::byte* bytes = batch.memory.get();
    for (const Chunk& chunk : std::exchange(batch.chunks, {})) {
      for (std::int64_t other = chunk.bytes; other < chunk.room(); other += chunk.bytes)
        xor_into(bytes, bytes + other, chunk.bytes);
      write_failure.attempt([&] {
        if (!writer) {
          writer.emplace(File::create(partial_path(stores.make_folder(name) / chunk.file->name)));
          writer->append(chunk.file->header);
        }
        writer->append({bytes, static_cast<std::size_t>(chunk.bytes)});
        if (!chunk.ends_file) return;
        writer->finish();
        rename_durably(writer->path(), stores.folder() / name / chunk.file->name);
        writer.reset();
      });
      bytes += chunk.room();
    }
  }

  /// Returns whether anything moved.
  bool step(bool waits) {
    bool has_moved = false;
    for (ChunkSender& sender : senders)
      has_moved = sender.advance(*transport, stores.folder() / name, read_failure) || has_moved;
    std::erase_if(senders, std::mem_fn(&ChunkSender::has_ended));
    for (; !receives.empty() && receives.front()->done(); receives.pop_front()) has_moved = true;
    if (!receives.empty() || task.is_busy()) return has_moved;
    if (const std::exception_ptr unstarted = task.join()) {
      write_failure.attempt([&] { std::rethrow_exception(unstarted); });
      batches.at(1 - arriving).chunks = {};
    }
    Batch& arrived = batches.at(arriving);
    if (arrived.chunks.empty() && unposted.empty()) return has_moved;
    arriving = 1 - arriving;
    post(batches.at(arriving), waits);
    if (waits || arrived.chunks.empty()) {
      write(arrived);
    } else {
      task.start([this, &arrived] { write(arrived); });
    }
    return true;
  }

  [[nodiscard]] bool has_ended() const {
    return senders.empty() && unposted.empty() && receives.empty() &&
           batches.at(arriving).chunks.empty() && task.is_joined();
  }

  static constexpr const char* operation = "checkpoint transfers";

  const Stores& stores;
  std::unique_ptr<MpiTransport> transport;
  std::string name;
  std::vector<StripedFile> files;
  std::byte* memory = nullptr;  // where the next batch goes, if not in files

  std::list<ChunkSender> senders;
  DeferredFailure read_failure;

  std::vector<Chunk> chunks;
  std::span<const Chunk> unposted;
  std::array<Batch, 2> batches;
  std::size_t arriving = 0;
  std::deque<std::unique_ptr<Pending>> receives;

  // The thread's, while it runs.
  std::optional<FileWriter> writer;
  DeferredFailure write_failure;
  BackgroundTask task;
};

StripeTransfers::StripeTransfers(const Stores& stores) : impl_(std::make_unique<Impl>(stores)) {}

StripeTransfers::~StripeTransfers() {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::seconds patience(1);
  (void)failure_of([&] {
    for (auto moved = Clock::now();
         !impl_->has_ended() && !mpi_has_stopped() && Clock::now() - moved < patience;) {
      if (impl_->step(true)) moved = Clock::now();
    }
  });
  (void)impl_->task.join();
  if (impl_->has_ended()) return;
  impl_->transport.reset();
  (void)failure_of([&] { keep_until_exit(std::move(impl_)); });
}

void StripeTransfers::start(const std::string& name, std::span<const StripedFile> files,
                            const Snapshot* snapshot) {
  impl_->files.clear();
  std::ranges::copy_if(files, std::back_inserter(impl_->files), [&](const StripedFile& file) {
    return file.rank == impl_->stores.ranks().rank();
  });
  impl_->memory = nullptr;
  impl_->start(name, snapshot);
}

void StripeTransfers::start(const std::string& name, std::vector<Stripe> stripes,
                            std::byte* memory) {
  impl_->files = {
      {.rank = impl_->stores.ranks().rank(), .name = {}, .stripes = std::move(stripes)}};
  impl_->memory = memory;
  impl_->start(name, nullptr);
}

bool StripeTransfers::advance(bool waits) {
  while (!impl_->has_ended()) {
    const auto watch = group_of(impl_->stores.ranks()).watch(Impl::operation);
    while (!impl_->step(waits)) {
      if (!waits || impl_->has_ended()) return impl_->has_ended();
    }
  }
  return true;
}

std::exception_ptr StripeTransfers::failure() const {
  return impl_->read_failure.get() ? impl_->read_failure.get() : impl_->write_failure.get();
}

void StripeTransfers::finish() {
  advance(true);
  impl_->stores.ranks().throw_if_any_failed(failure());
}

}  // namespace weft::detail
