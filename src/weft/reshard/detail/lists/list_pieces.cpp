#include "weft/reshard/detail/lists/list_pieces.hpp"

#include <algorithm>

#include "weft/comm/detail/patterns/set_union.hpp"
#include "weft/core/detail/fail.hpp"

namespace weft::detail {
namespace {

/// Returns whether any rank has a list. One that some of its ranks lack would leave the rest
/// waiting for them, and is refused.
bool check_lists(const Communicator& ranks, const FlatState& flat) {
  std::set<std::string> own;
  for (const auto& [name, list] : flat.lists) own.insert(name);
  const std::vector<std::string> names = union_of(ranks, own);
  if (names.empty()) return false;
  std::vector<std::int32_t> holders;
  holders.reserve(names.size());
  for (const std::string& name : names) holders.push_back(own.contains(name) ? 1 : 0);
  ranks.all_reduce(std::span(holders), Reduction::sum);
  ranks.together([&] {
    for (std::size_t at = 0; at < names.size(); ++at) {
      const auto list = flat.lists.find(names[at]);
      if (list == flat.lists.end() || holders[at] == list->second->ranks) continue;
      bad_input("state: {} ranks have '{}', whose group has {}; add it on just that group's ranks",
                holders[at], names[at], list->second->ranks);
    }
  });
  return true;
}

/// A list fails only on its own ranks, which must still take their part in the others.
template <class Work>
void for_each_list(const Communicator& ranks, const FlatState& flat, const Work& work) {
  std::exception_ptr failure;
  for (const auto& list : flat.lists) {
    const std::exception_ptr own = failure_of([&] {
      try {
        work(list.first, *list.second);
      } catch (const Error& error) {
        fail(error.kind(), "state: '{}': {}", list.first, error.what());
      }
    });
    if (!failure) failure = own;
  }
  ranks.throw_if_any_failed(failure);
}

std::map<std::string, std::int64_t> stored_lengths(const Communicator& ranks, const FlatState& flat,
                                                   const ListLoads::FactsOf& stored) {
  std::set<std::string> own;
  for (const auto& [name, list] : flat.lists) {
    for (const std::string& key : list->key_tensors) own.insert(fmt::format("{}.{}", name, key));
  }
  const std::vector<std::string> keys = union_of(ranks, own);
  std::vector<std::int64_t> lengths;
  lengths.reserve(keys.size());
  for (const std::string& key : keys) {
    const TensorFacts* const facts = stored(key);
    lengths.push_back(facts != nullptr && facts->shape.size() > 0 ? facts->shape[0] : 0);
  }
  ranks.all_reduce(std::span(lengths), Reduction::max);
  std::map<std::string, std::int64_t> by_key;
  for (std::size_t at = 0; at < keys.size(); ++at)
    by_key[keys[at]] = flat.is_persistent(keys[at]) ? lengths[at] : 0;
  return by_key;
}

}  // namespace

void add_lists_to_save(const Communicator& ranks, FlatState& flat) {
  if (!check_lists(ranks, flat)) return;
  for_each_list(ranks, flat, [&](const std::string& name, const ListPart& list) {
    flat.add_list_pieces(name, list.save());
  });
}

ListLoads::ListLoads(const Communicator& ranks, FlatState& flat, const FactsOf& stored)
    : ranks_(ranks), flat_(flat), has_lists_(check_lists(ranks, flat)) {
  if (!has_lists_) return;
  const std::map<std::string, std::int64_t> lengths = stored_lengths(ranks, flat, stored);
  for_each_list(ranks, flat, [&](const std::string& name, const ListPart& list) {
    std::vector<std::int64_t> own;
    own.reserve(list.key_tensors.size());
    for (const std::string& key : list.key_tensors)
      own.push_back(lengths.at(fmt::format("{}.{}", name, key)));
    ListLoad& load = loads_[name] = list.load(own);
    flat.add_list_pieces(name, std::move(load.pieces));
  });
}

void ListLoads::finish(const std::vector<std::string>& absent_keys) const {
  if (!has_lists_) return;
  for_each_list(ranks_, flat_, [&](const std::string& name, const ListPart& list) {
    const auto was_loaded = [&](const std::string& own_key) {
      const std::string key = name + '.' + own_key;
      return flat_.is_persistent(key) && !std::ranges::binary_search(absent_keys, key);
    };
    if (was_loaded(list.key_tensors.front())) loads_.at(name).finish(was_loaded);
  });
}

}  // namespace weft::detail
