#include "weft/comm/detail/calls/call.hpp"

#include <array>
#include <vector>

#include "weft/core/detail/fail.hpp"

namespace weft::detail {
namespace {

std::uintptr_t address_of(std::span<const std::byte> bytes) {
  return reinterpret_cast<std::uintptr_t>(bytes.data());
}

bool overlap(std::span<const std::byte> one, std::span<const std::byte> other) {
  return !one.empty() && !other.empty() && address_of(one) < address_of(other) + other.size() &&
         address_of(other) < address_of(one) + one.size();
}

class Validator {
 public:
  Validator(const Call& call, const Communicator& comm)
      : call_(call), comm_(comm), rank_(comm.rank()), ranks_(comm.size()) {}

  void run() const {
    const auto& [sent, received] = std::tie(call_.sent, call_.received);

    switch (call_.operation) {
      case Operation::barrier:
        return;
      case Operation::broadcast:
        return require_rank("root", call_.root);
      case Operation::reduce:
        require_rank("root", call_.root);
        if (rank_ != call_.root) return;
        [[fallthrough]];
      case Operation::all_reduce:
        require_room(sent.bytes);
        return require_apart_unless_at(0);
      case Operation::reduce_scatter:
        require_equal_parts();
        require_room(sent.bytes / ranks_);
        return require_apart_unless_at(-received.bytes * rank_);
      case Operation::all_gather:
        require_room(sent.bytes * ranks_);
        return require_apart_unless_at(sent.bytes * rank_);
      case Operation::all_gather_v:
        return check_gathered_rows();
      case Operation::all_to_all:
        require_equal_parts();
        require_room(sent.bytes);
        return require_apart();
      case Operation::all_to_all_v:
        return check_segments();
      default:
        return check_peers();
    }
  }

 private:
  template <class... Args>
  [[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) const {
    bad_input("{} on group '{}': {}", name_of(call_.operation), comm_.name(),
              fmt::format(format, std::forward<Args>(args)...));
  }

  [[nodiscard]] std::int64_t elements(std::int64_t bytes) const { return bytes / call_.item.bytes; }

  void require_rank(const char* role, int rank) const {
    if (rank < 0 || rank >= ranks_)
      refuse("{} {} is not a rank; use 0 to {}", role, rank, ranks_ - 1);
  }

  void require_room(std::int64_t bytes) const {
    if (call_.received.bytes == bytes) return;
    refuse("the receiving View has {} elements; give it {}", elements(call_.received.bytes),
           elements(bytes));
  }

  void require_equal_parts() const {
    if (elements(call_.sent.bytes) % ranks_ == 0) return;
    refuse("{} elements cannot be cut into {} equal parts; pad them", elements(call_.sent.bytes),
           ranks_);
  }

  void require_apart() const {
    if (overlap(call_.sent.whole(), call_.received.whole())) {
      refuse("the sent and the receiving View overlap; use separate ones");
    }
  }

  /// In place, `sent` starts this many bytes after `received`.
  void require_apart_unless_at(std::int64_t offset) const {
    const auto distance = address_of(call_.sent.whole()) - address_of(call_.received.whole());
    if (distance != static_cast<std::uintptr_t>(offset)) require_apart();
  }

  void require_one_each(std::size_t count, const char* what) const {
    if (count != static_cast<std::size_t>(ranks_)) {
      refuse("got {} {}; give one for each of the {} ranks", count, what, ranks_);
    }
  }

  void require_equal_rows() const {
    if (call_.sent.bytes == 0 || call_.received.bytes == 0) return;
    if (call_.sent.row_bytes == call_.received.row_bytes) return;
    refuse("rows of {} elements cannot be received in rows of {}; give both Views one width",
           elements(call_.sent.row_bytes), elements(call_.received.row_bytes));
  }

  void check_gathered_rows() const {
    require_one_each(call_.rows.size(), "row counts");
    require_equal_rows();
    const std::int64_t row_bytes = call_.received.row_bytes;
    std::int64_t total = 0;
    for (int peer = 0; peer < ranks_; ++peer) {
      const std::int64_t rows = call_.rows[static_cast<std::size_t>(peer)];
      if (rows < 0 || (row_bytes > 0 && rows > call_.received.bytes / row_bytes)) {
        refuse("the {} rows of rank {} do not fit in the receiving View; check the counts", rows,
               peer);
      }
      if (peer == rank_ && rows * row_bytes != call_.sent.bytes) {
        refuse("this rank sends {} elements, but its count is {} rows of {}; make them agree",
               elements(call_.sent.bytes), rows, elements(row_bytes));
      }
      if (peer == rank_) require_apart_unless_at(total);
      total += rows * row_bytes;
    }
    require_room(total);
  }

  /// Returns whether the segments follow one another.
  template <class Byte>
  [[nodiscard]] bool check_fit(const Array<Byte>& array) const {
    require_one_each(array.parts.size(), "segments");
    if (array.row_bytes == 0) return true;
    const std::int64_t rows = array.bytes / array.row_bytes;
    bool is_ascending = true;
    std::int64_t end = 0;
    for (const Segment& part : array.parts) {
      if (part.offset < 0 || part.count < 0 || part.count > rows - part.offset) {
        refuse("{} rows from row {} do not fit in a View of {} rows; check the segments",
               part.count, part.offset, rows);
      }
      if (part.count == 0) continue;
      is_ascending = is_ascending && part.offset >= end;
      end = part.offset + part.count;
    }
    return is_ascending;
  }

  void check_segments() const {
    (void)check_fit(call_.sent);
    const bool is_ascending = check_fit(call_.received);
    require_equal_rows();
    require_own_transfer(call_.sent.part(rank_, ranks_), call_.received.part(rank_, ranks_));
    if (is_ascending && !overlap(call_.sent.whole(), call_.received.whole())) return;

    std::vector<std::span<const std::byte>> written;
    for (int peer = 0; peer < ranks_; ++peer) {
      if (const auto part = call_.received.part(peer, ranks_); !part.empty())
        written.emplace_back(part);
    }
    std::ranges::sort(written, {}, address_of);
    bool collide = std::ranges::adjacent_find(written, overlap) != written.end();
    for (int peer = 0; peer < ranks_ && !collide; ++peer) {
      const auto read = call_.sent.part(peer, ranks_);
      const auto after =
          std::ranges::lower_bound(written, address_of(read) + read.size(), {}, address_of);
      collide = after != written.begin() && overlap(read, *(after - 1));
    }
    if (collide) refuse("received rows overlap other received or sent rows; keep them apart");
  }

  void require_own_transfer(std::span<const std::byte> sent, std::span<std::byte> received) const {
    if (sent.size() == received.size()) return;
    refuse("this rank sends itself {} elements, but expects {}; give both the same count",
           elements(std::ssize(sent)), elements(std::ssize(received)));
  }

  void check_peers() const {
    if (call_.target != -1) require_rank("target", call_.target);
    if (call_.source != -1) require_rank("source", call_.source);
    if (call_.target == rank_ && call_.source == rank_) {
      require_own_transfer(call_.sent.whole(), call_.received.whole());
    }
    require_apart();
  }

  const Call& call_;
  const Communicator& comm_;
  int rank_;
  int ranks_;
};

}  // namespace

const char* name_of(Operation operation) {
  // In the order of the enumeration.
  static constexpr std::array names{"barrier",        "broadcast",  "reduce",       "all_reduce",
                                    "reduce_scatter", "all_gather", "all_gather_v", "all_to_all",
                                    "all_to_all_v",   "send",       "receive",      "send_receive"};
  return names.at(static_cast<std::size_t>(operation));
}

void validate(const Call& call, const Communicator& comm) {
  Validator(call, comm).run();
}

}  // namespace weft::detail
