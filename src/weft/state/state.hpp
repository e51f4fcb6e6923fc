#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <string>
#include <utility>

#include "weft/state/detail/contents.hpp"
#include "weft/state/sharded_tensor.hpp"

namespace weft {

class State;

/// An object that adds its own parts to a State, under keys that start with `name` and a dot.
template <class T>
concept Describable = requires(T& object, State& state, const std::string& name) {
  object.describe(state, name);
};

/// Says what a checkpoint saves and restores. It points at the objects that it is given, which
/// must outlive it; so make it once, and use it for every save. All calls are local, and the
/// checking is done by the collective save or load.
class State {
 public:
  /// A named object, as in `State state{{"loader", loader}, {"words", table}}`.
  class Part {
   public:
    template <Describable T>
    Part(std::string name, T& object)
        : add_to_([name = std::move(name), &object](State& state) { state.add(name, object); }) {}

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

  /// A piece of the global tensor `key`. A rank may add several pieces of one tensor, or none.
  void add(std::string key, ShardedTensor tensor) {
    contents_.pieces.push_back({std::move(key), std::move(tensor), nullptr});
  }

  /// A number that is the same on all ranks, such as a step count.
  void add(std::string key, std::int64_t& counter) {
    contents_.counters.emplace(std::move(key), &counter);
  }

  /// A setting that the saved values depend on. A checkpoint that holds another value for it is
  /// refused, naming both, before anything is loaded.
  void require(std::string key, std::string value) {
    contents_.settings.emplace(std::move(key), std::move(value));
  }

  /// For Weft's own use.
  [[nodiscard]] detail::Contents& contents() { return contents_; }
  [[nodiscard]] const detail::Contents& contents() const { return contents_; }

 private:
  detail::Contents contents_;
};

}  // namespace weft
