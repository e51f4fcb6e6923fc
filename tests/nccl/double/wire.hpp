#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace weft::nccl_double {

/// Messages between the ranks of one communicator, over abstract Unix sockets. Nothing blocks.
class Wire {
 public:
  /// Each lane keeps its own order.
  enum class Lane : char { hello, collective, offer, acceptance, farewell };

  Wire(std::string id, int rank, int size);
  Wire(const Wire&) = delete;
  Wire& operator=(const Wire&) = delete;
  ~Wire();

  /// False if another process has this id and rank.
  [[nodiscard]] bool is_listening() const { return listener_ >= 0; }

  void post(int peer, Lane lane, const std::string& message);
  std::optional<std::string> take(int peer, Lane lane);
  [[nodiscard]] bool has(int peer, Lane lane) const;
  [[nodiscard]] bool has_from_all(Lane lane) const;

  /// Whether a peer has begun an operation that this rank has not.
  [[nodiscard]] bool has_work() const;

  /// Sends and receives what it can. Returns whether all that was posted has left.
  bool pump();

 private:
  struct Link {
    int socket = -1;
    std::string bytes;
    std::size_t done = 0;
  };

  void send(int peer);
  void receive(Link& link);

  std::string id_;
  int rank_;
  int listener_ = -1;
  std::vector<Link> outgoing_;
  std::vector<Link> incoming_;
  std::map<std::pair<int, Lane>, std::deque<std::string>> inbox_;
};

}  // namespace weft::nccl_double
