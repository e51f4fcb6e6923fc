#pragma once

#include <cstdint>
#include <memory>
#include <utility>

// Python drops an object on any thread, at times that differ between ranks, and also as an
// exception passes. Weft's destructors may call MPI, or wait for other ranks. So a dropped object
// is only put on a list, which the next call of Weft empties. After the Runtime has ended, nothing
// does.
namespace weft::python {

void destroy_later(std::shared_ptr<const void> object);

/// On the Runtime's thread, while it runs.
void destroy_dropped();

/// The same object, which is put on that list once the result and its copies are gone.
template <class T>
std::shared_ptr<T> deferred(std::shared_ptr<T> object) {
  T* const address = object.get();
  return {address, [kept = std::move(object)](T*) mutable { destroy_later(std::move(kept)); }};
}

struct Group;

/// Python's reference to an object that must end before the Runtime does.
class AnyHandle {
 public:
  AnyHandle(std::shared_ptr<void> object, Group& ranks);
  AnyHandle(AnyHandle&& other) noexcept : AnyHandle(std::move(other.object_), *other.group_) {}
  AnyHandle& operator=(AnyHandle&&) = delete;
  ~AnyHandle();

  /// The ranks that the object's calls are collective over.
  [[nodiscard]] Group& group() const { return *group_; }

  void drop() { object_.reset(); }

  /// Newest first.
  static void drop_all();

 protected:
  /// Throws if it has been dropped.
  [[nodiscard]] const std::shared_ptr<void>& object() const;

 private:
  std::shared_ptr<void> object_;
  Group* group_;
  std::int64_t number_;
};

template <class T>
class Handle : public AnyHandle {
 public:
  template <class... Args>
  explicit Handle(Group& ranks, Args&&... args)
      : AnyHandle(deferred(std::make_shared<T>(std::forward<Args>(args)...)), ranks) {}

  T& operator*() const { return *static_cast<T*>(object().get()); }
  T* operator->() const { return &**this; }

  /// For what points into the object, which then lives at least as long.
  [[nodiscard]] std::shared_ptr<const void> share() const { return object(); }
};

}  // namespace weft::python
