#pragma once

#include "weft/reshard/detail/flat_state.hpp"

// The lists of a FlatState get their tensors here, since that takes messages. All calls are
// collective, and throw on all ranks.
namespace weft::detail {

void add_lists_to_save(const Communicator& ranks, FlatState& flat);

class ListLoads {
 public:
  /// What is stored under a key, on at least one rank if anything is. Else null.
  using FactsOf = std::function<const TensorFacts*(const std::string& key)>;

  /// Gives `flat`, which must outlive it, room for the stored items.
  ListLoads(const Communicator& ranks, FlatState& flat, const FactsOf& stored);

  /// Hands the lists what was loaded. The keys are sorted.
  void finish(const std::vector<std::string>& absent_keys) const;

 private:
  Communicator ranks_;
  const FlatState& flat_;
  bool has_lists_;  // on any rank
  std::map<std::string, ListLoad> loads_;
};

}  // namespace weft::detail
