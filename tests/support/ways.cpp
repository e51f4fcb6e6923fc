#include "support/ways.hpp"

#include <thread>

#include "weft/comm/detail/group.hpp"
#include "weft/comm/detail/mpi/mpi_transport.hpp"

namespace weft::test {

void for_each_way(const std::function<void()>& work) {
  const detail::Group& group = detail::group_of(world());
  work();
  in_checking_mode(work);
  if (runtime().backend() != Backend::mpi) return;

  const bool was_staged = std::exchange(group.job->stages_views, true);
  {
    SCOPED_TRACE("staged");
    work();
  }
  group.job->stages_views = was_staged;

  SCOPED_TRACE("in pieces");
  group.control->set_piece_bytes(52);  // which no 8-byte type divides
  work();
  group.control->set_piece_bytes(detail::MpiTransport::default_piece_bytes);
}

void in_checking_mode(const std::function<void()>& work) {
  SCOPED_TRACE("checking");
  bool& checks = detail::group_of(world()).job->checks;
  const bool did_check = std::exchange(checks, true);
  work();
  checks = did_check;
}

void in_some_form(int choice, const std::function<void()>& blocking,
                  const std::function<Request()>& starting) {
  if (choice % 3 == 0) return blocking();
  Request request = starting();
  if (choice % 3 == 1) return request.wait();
  while (!request.done()) std::this_thread::yield();
}

}  // namespace weft::test
