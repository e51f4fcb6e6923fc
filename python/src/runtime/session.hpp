#pragma once

#include <exception>
#include <optional>

#include "runtime/group.hpp"
#include "runtime/handle.hpp"
#include "values/arguments.hpp"
#include "weft/comm/runtime.hpp"

namespace weft::python {

Runtime& runtime();

/// Whether the Runtime runs, and was started by this thread of this process.
bool may_call();

/// Throws unless that is so.
void require_running();

/// Surrounds each call into Weft. It releases the GIL, and on a GPU it puts the call in order on
/// the caller's stream.
class Call {
 public:
  /// `waits_on` is the group that it may wait for, if any.
  explicit Call(Group* waits_on);
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call();

 private:
  std::uintptr_t stream_;
  nb::gil_scoped_release released_;
  Group* outer_;
};

template <class Work>
decltype(auto) local(const Work& work) {
  const Call call(nullptr);
  return work();
}

/// For work that all members of the group do.
template <class Work>
decltype(auto) collective(Group& group, const Work& work) {
  const Call call(&group);
  ++group.calls;
  return work();
}

/// Collective over the group, and over `others` unless that is null.
inline void throw_if_any_failed(Group& group, const Group* others,
                                const std::exception_ptr& failure) {
  collective(group, [&] {
    const auto agree = [&] { group->throw_if_any_failed(failure); };
    others != nullptr ? (*others)->together(agree) : agree();
  });
}

/// Runs `convert` with the GIL, and throws its Error on all those ranks.
template <class Convert>
auto together(Group& group, const Convert& convert, const Group* others = nullptr) {
  std::optional<decltype(convert())> result;
  std::exception_ptr failure;
  try {
    result.emplace(convert());
  } catch (const Error&) {
    failure = std::current_exception();
  }
  throw_if_any_failed(group, others, failure);
  return std::move(result).value();
}

/// Destroys the object now, unless something else still points into it.
template <class T>
void close(Handle<T>& handle) {
  local([&] {
    handle.drop();
    destroy_dropped();
  });
}

}  // namespace weft::python
