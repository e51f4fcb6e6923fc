#include "nccl/double/wire.hpp"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

namespace weft::nccl_double {
namespace {

struct Frame {
  std::uint64_t bytes;
  std::int32_t source;
  std::int32_t lane;
};

/// A socket that `attach` (bind or connect) has tied to a rank's name, or -1.
template <class Attach>
int open_socket(const std::string& id, int rank, Attach attach) {
  sockaddr_un address{};
  address.sun_family = AF_UNIX;
  (id + '-' + std::to_string(rank)).copy(&address.sun_path[1], sizeof address.sun_path - 1);
  const int socket = ::socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  if (attach(socket, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0)
    return socket;
  ::close(socket);
  return -1;
}

}  // namespace

Wire::Wire(std::string id, int rank, int size)
    : id_(std::move(id)),
      rank_(rank),
      listener_(open_socket(id_, rank, ::bind)),
      outgoing_(static_cast<std::size_t>(size)) {
  if (listener_ >= 0) ::listen(listener_, SOMAXCONN);
}

Wire::~Wire() {
  if (listener_ >= 0) ::close(listener_);
  for (const std::vector<Link>* links : {&outgoing_, &incoming_}) {
    for (const Link& link : *links) {
      if (link.socket >= 0) ::close(link.socket);
    }
  }
}

void Wire::post(int peer, Lane lane, const std::string& message) {
  if (peer == rank_) return inbox_[{peer, lane}].push_back(message);
  const Frame frame{message.size(), rank_, static_cast<std::int32_t>(lane)};
  outgoing_.at(static_cast<std::size_t>(peer))
      .bytes.append(reinterpret_cast<const char*>(&frame), sizeof frame)
      .append(message);
  send(peer);
}

std::optional<std::string> Wire::take(int peer, Lane lane) {
  if (!has(peer, lane)) return std::nullopt;
  std::deque<std::string>& messages = inbox_[{peer, lane}];
  std::string message = std::move(messages.front());
  messages.pop_front();
  return message;
}

bool Wire::has(int peer, Lane lane) const {
  const auto found = inbox_.find({peer, lane});
  return found != inbox_.end() && !found->second.empty();
}

bool Wire::has_from_all(Lane lane) const {
  for (int peer = 0; peer < std::ssize(outgoing_); ++peer) {
    if (!has(peer, lane)) return false;
  }
  return true;
}

bool Wire::has_work() const {
  for (int peer = 0; peer < std::ssize(outgoing_); ++peer) {
    if (peer != rank_ &&
        (has(peer, Lane::collective) || has(peer, Lane::offer) || has(peer, Lane::acceptance)))
      return true;
  }
  return false;
}

bool Wire::pump() {
  for (int socket = 0;
       (socket = ::accept4(listener_, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC)) >= 0;) {
    incoming_.push_back({socket, "", 0});
  }
  for (Link& link : incoming_) receive(link);
  for (int peer = 0; peer < std::ssize(outgoing_); ++peer) send(peer);
  return std::ranges::all_of(outgoing_, [](const Link& link) { return link.bytes.empty(); });
}

// A peer that has died never takes its bytes, and so its partners hang, as they may on NCCL.
void Wire::send(int peer) {
  Link& link = outgoing_[static_cast<std::size_t>(peer)];
  if (link.bytes.empty()) return;
  if (link.socket < 0) link.socket = open_socket(id_, peer, ::connect);
  while (link.socket >= 0 && link.done < link.bytes.size()) {
    const ssize_t sent =
        ::send(link.socket, &link.bytes[link.done], link.bytes.size() - link.done, MSG_NOSIGNAL);
    if (sent <= 0) return;
    link.done += static_cast<std::size_t>(sent);
  }
  if (link.done == link.bytes.size()) link = {link.socket, "", 0};
}

void Wire::receive(Link& link) {
  static std::array<char, 1 << 16> block;
  for (ssize_t got = 0; (got = ::read(link.socket, block.data(), block.size())) > 0;) {
    link.bytes.append(block.data(), static_cast<std::size_t>(got));
  }
  for (Frame frame{}; link.bytes.size() >= sizeof frame;) {
    std::memcpy(&frame, link.bytes.data(), sizeof frame);
    if (link.bytes.size() < sizeof frame + frame.bytes) return;
    inbox_[{frame.source, static_cast<Lane>(frame.lane)}].push_back(
        link.bytes.substr(sizeof frame, frame.bytes));
    link.bytes.erase(0, sizeof frame + frame.bytes);
  }
}

}  // namespace weft::nccl_double
