#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <string>
#include <utility>

#include "weft/state/detail/contents.hpp"

namespace weft {

/// An object that adds its own parts to a State, under keys that start with `name` and a dot.
template <class T>
concept Describable = requires(T& object, State& state, const std::string& name) {
  object.describe(state, name);
};

/// Says what a checkpoint saves and restores. It points at the objects that it is given, which
/// must outlive it; so make it once, and use it for every save. It keeps the memory that a View
/// had, so make it anew after swapping or reallocating one. All calls are local, and the checking
/// is done by the collective save or load. Keys are UTF-8, of up to 4096 bytes.
class State {
 public:
  /// Anything that `add` takes, as in `State state{{"loader", loader}, {"step", step}}`.
  class Part {
   public:
    template <class T>
    Part(std::string name, T&& part)
        : add_to_([name = std::move(name), &part](State& state) {
            state.add(name, std::forward<T>(part));
          }) {}
    Part(const Part&) = delete;  // it may point at a temporary
    Part& operator=(const Part&) = delete;
    ~Part() = default;

   private:
    friend State;
    std::function<void(State&)> add_to_;
  };

  State() = default;
  State(std::initializer_list<Part> parts) {
    for (const Part& part : parts) part.add_to_(*this);
  }

  template <Describable T>
  void add(const std::string& name, T& object) {
    object.describe(*this, name);
  }

  /// All that `nested` holds now, under keys that start with `name` and a dot.
  void add(const std::string& name, const State& nested);

  /// A piece of the global tensor `key`. A rank may add several pieces of one tensor, or none.
  void add(std::string key, ShardedTensor tensor) {
    contents_.tensors.push_back({std::move(key), std::move(tensor), nullptr});
  }

  void add(std::string key, ShardedObject object) {
    contents_.objects.emplace_back(std::move(key), std::move(object));
  }

  void add(std::string key, Factory factory) {
    contents_.factories.emplace_back(std::move(key), std::move(factory));
  }

  /// Common state: a number, a `bool` or UTF-8 text that is the same on all ranks.
  template <detail::Common T>
  void add(std::string key, T& value) {
    contents_.common.emplace_back(std::move(key), detail::variable_for(value));
  }

  /// A setting that the saved values depend on. A checkpoint that holds another value for it is
  /// refused, naming both, before anything is loaded.
  void require(std::string key, std::string value) {
    contents_.settings.emplace_back(std::move(key), std::move(value));
  }

  /// A setting of the part `name` that later results depend on, such as a number of threads. A load
  /// from a checkpoint that holds another value for it goes on, with a warning that names both.
  /// Local.
  void record(const std::string& name, std::string setting, std::string value) {
    detail::record(*this, name,
                   std::make_shared<detail::RecordedSetting>(std::move(setting), std::move(value)));
  }

  /// Makes `key`, and all keys under it, non-persistent: a save leaves them out, and a load leaves
  /// them as they are.
  void set_non_persistent(std::string key) { contents_.non_persistent.push_back(std::move(key)); }

 private:
  friend detail::Contents& detail::contents_of(State& state);
  friend const detail::Contents& detail::contents_of(const State& state);

  detail::Contents contents_;
};

}  // namespace weft
