#include "weft/state/state.hpp"

namespace weft {

void State::add(const std::string& name, const State& nested) {
  detail::Contents inner = nested.contents_;
  const auto adopt = [&](auto& into, auto& entries, auto key_of) {
    for (auto& entry : entries) {
      std::invoke(key_of, entry).insert(0, name + '.');
      into.push_back(std::move(entry));
    }
  };
  const auto first = [](auto& pair) -> std::string& { return pair.first; };
  adopt(contents_.tensors, inner.tensors, &detail::Piece::key);
  adopt(contents_.objects, inner.objects, first);
  adopt(contents_.factories, inner.factories, first);
  adopt(contents_.lists, inner.lists, first);
  adopt(contents_.common, inner.common, first);
  adopt(contents_.settings, inner.settings, first);
  adopt(contents_.judges, inner.judges, first);
  adopt(contents_.recorded, inner.recorded, first);
  adopt(contents_.preconditions, inner.preconditions, first);
  adopt(contents_.non_persistent, inner.non_persistent, std::identity());
}

detail::Contents& detail::contents_of(State& state) {
  return state.contents_;
}

const detail::Contents& detail::contents_of(const State& state) {
  return state.contents_;
}

}  // namespace weft
