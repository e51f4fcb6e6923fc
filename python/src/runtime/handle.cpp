#include "runtime/handle.hpp"

#include <map>
#include <mutex>
#include <vector>

#include "weft/core/error.hpp"

namespace weft::python {
namespace {

struct Objects {
  std::recursive_mutex mutex;
  std::map<std::int64_t, AnyHandle*, std::greater<>> handles;
  std::int64_t made = 0;
  std::vector<std::shared_ptr<const void>> dropped;
};

// Never destroyed, so that an array stays valid for as long as the process lives.
Objects& objects() {
  static Objects& all = *new Objects;
  return all;
}

}  // namespace

void destroy_later(std::shared_ptr<const void> object) {
  const std::lock_guard lock(objects().mutex);
  objects().dropped.push_back(std::move(object));
}

void destroy_dropped() {
  while (true) {
    std::vector<std::shared_ptr<const void>> dropped;
    {
      const std::lock_guard lock(objects().mutex);
      dropped.swap(objects().dropped);
    }
    if (dropped.empty()) return;
    for (auto& object : dropped) object.reset();  // which may drop others
  }
}

AnyHandle::AnyHandle(std::shared_ptr<void> object, Group& ranks)
    : object_(std::move(object)), group_(&ranks) {
  const std::lock_guard lock(objects().mutex);
  number_ = objects().made++;
  objects().handles[number_] = this;
}

AnyHandle::~AnyHandle() {
  const std::lock_guard lock(objects().mutex);
  objects().handles.erase(number_);
}

void AnyHandle::drop_all() {
  const std::lock_guard lock(objects().mutex);
  for (const auto& [number, handle] : objects().handles) handle->drop();
}

const std::shared_ptr<void>& AnyHandle::object() const {
  if (!object_) throw Error(Error::Kind::input, "this object has been closed; make a new one");
  return object_;
}

}  // namespace weft::python
