#pragma once

#include <concepts>
#include <cstdint>
#include <exception>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "weft/core/element_type.hpp"
#include "weft/core/error.hpp"

namespace weft {

class Communicator;

namespace detail {
struct Group;
Group& group_of(const Communicator& comm);
Communicator communicator_of(std::shared_ptr<Group> group);

/// What `work` throws, or null.
template <class Work>
std::exception_ptr failure_of(Work&& work) {
  try {
    work();
    return nullptr;
  } catch (...) {
    return std::current_exception();
  }
}
}  // namespace detail

enum class Reduction { sum, min, max, product };

/// Consecutive elements of an array.
struct Segment {
  std::int64_t offset = 0;
  std::int64_t count = 0;
};

/// A named group of ranks. Copies share the group. All must be gone before the Runtime is, and
/// ranks let go of their last copies in one order, since closing an NCCL group is collective.
///
/// Every call but `rank`, `size` and `name` is collective: all ranks of the group make it, in the
/// same order, from the thread that made the Runtime. These calls work on host memory and are
/// complete on return; <weft/comm/collectives.hpp> has those on Kokkos Views.
class Communicator {
 public:
  [[nodiscard]] int rank() const;
  [[nodiscard]] int size() const;
  [[nodiscard]] const std::string& name() const;

  /// Whether both are copies of one group. Local.
  bool operator==(const Communicator& other) const { return group_ == other.group_; }

  /// Ranks with the same `colour` (at least 0) form a new group, ordered by `key`. Its name chooses
  /// its NCCL settings.
  [[nodiscard]] Communicator split(int colour, int key, std::string name) const;

  /// A new group of the same ranks, such as "pp_p2p" beside "pp".
  [[nodiscard]] Communicator duplicate(std::string name) const {
    return split(0, rank(), std::move(name));
  }

  void barrier() const;

  /// `root`'s bytes, on every rank.
  [[nodiscard]] std::string broadcast(std::string bytes, int root = 0) const;

  /// Every rank's bytes in rank order on `root`, and nothing elsewhere.
  [[nodiscard]] std::vector<std::string> gather(std::string_view bytes, int root = 0) const;

  /// In place. A sum of floats depends on the number of ranks; a sum of integers does not.
  template <Element T, std::size_t Extent>
  void all_reduce(std::span<T, Extent> values, Reduction reduction) const {
    all_reduce(values.data(), std::ssize(values), element_type_of<T>(), reduction);
  }

  template <Element T>
  [[nodiscard]] T all_reduce(T value, Reduction reduction) const {
    all_reduce(&value, 1, element_type_of<T>(), reduction);
    return value;
  }

  /// Whether any rank passed true.
  [[nodiscard]] bool any(bool value) const {
    return all_reduce(value ? 1 : 0, Reduction::max) != 0;
  }

  /// Every rank's `value`, in rank order.
  [[nodiscard]] std::vector<std::int64_t> all_gather(std::int64_t value) const;
  template <std::floating_point T>
  void all_gather(T value) const = delete;

  /// Sends `sent[p]` to rank p, and puts what rank p sent in `received[p]`.
  void all_to_all(std::span<const std::int64_t> sent, std::span<std::int64_t> received) const;

  /// Runs `work`, which must not communicate on this group, and agrees on the outcome: if it threw
  /// on any rank, the Error of the lowest such rank is thrown on all of them, naming that rank
  /// unless all failed.
  template <class Work>
  void together(Work&& work) const {
    throw_if_any_failed(detail::failure_of(work));
  }

  /// Runs `work` on rank 0 alone. If it throws, so do all ranks.
  template <class Work>
  void on_first_rank(Work&& work) const {
    agree(rank() == 0 ? detail::failure_of(work) : nullptr, false);
  }

  /// Throws on all ranks, naming `what` and both values, unless they all give the same `value`.
  void require_same(std::string_view what, const std::string& value) const;

  /// The agreement of `together`, for a failure that was caught earlier. Null means none.
  void throw_if_any_failed(const std::exception_ptr& failure) const { agree(failure, true); }

 private:
  friend detail::Group& detail::group_of(const Communicator& comm);
  friend Communicator detail::communicator_of(std::shared_ptr<detail::Group> group);

  explicit Communicator(std::shared_ptr<detail::Group> group) : group_(std::move(group)) {}

  void agree(const std::exception_ptr& failure, bool name_culprit) const;
  void all_reduce(void* values, std::int64_t count, ElementType type, Reduction reduction) const;

  std::shared_ptr<detail::Group> group_;
};

}  // namespace weft
