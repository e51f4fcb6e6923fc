#include "weft/checkpoint/detail/series/restoring.hpp"

#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/log.hpp"

namespace weft::detail {
namespace {

class NewestSearch {
 public:
  NewestSearch(const Communicator& ranks, SeriesFolder& shared, LocalTier* local,
               const LoadCheckpoint& load)
      : ranks_(ranks), shared_(shared), local_(local), load_(load) {
    if (local != nullptr) inventory_.emplace(local->stores(), shared);
  }

  std::optional<std::pair<std::int64_t, LoadReport>> run() {
    warn_of_unseen_tier();
    std::vector<std::int64_t> steps = shared_.steps();
    std::vector<LocalName> names;
    if (inventory_) names.assign(inventory_->names().rbegin(), inventory_->names().rend());
    while (!steps.empty() || !names.empty()) {
      const bool is_local = !names.empty() && (steps.empty() || names.back().step >= steps.back());
      const std::int64_t step = is_local ? names.back().step : steps.back();
      LocalInventory::Links links;
      try {
        if (is_local) links = load_local(names.back());
        if (!is_local) load_shared(step);
      } catch (const Error& error) {
        if (error.kind() != Error::Kind::damaged) throw;
        (is_local ? lost_ : damaged_).emplace(step, error.what());
        is_local ? names.pop_back() : steps.pop_back();
        continue;
      }
      finish(step, std::move(links));
      return std::pair(step, report_);
    }
    give_up();
    return std::nullopt;
  }

 private:
  void warn_of_unseen_tier() const {
    ranks_.on_first_rank([&] {
      if (inventory_ ? !inventory_->history() || !inventory_->names().empty()
                     : !LocalHistory::exists(shared_.path()))
        return;
      warn(
          "an earlier job may have left newer checkpoints of '{}' in its nodes' local folders, "
          "which "
          "this job does not see. Its first save abandons them; `weft ckpt flush` on those nodes "
          "would keep them",
          shared_.path().string());
    });
  }

  void load_from(OpenCheckpoint& checkpoint) {
    try {
      report_ = load_(checkpoint);
    } catch (const Error& error) {
      if (!is_of_a_file(error)) throw;
      for (const TensorInfo& tensor : checkpoint.info().tensors)
        touched_[tensor.key].insert(tensor.shape);
      throw;
    }
    if (!touched_.empty()) loaded_ = checkpoint.info().tensors;
  }

  void load_shared(std::int64_t step) {
    OpenCheckpoint checkpoint(ranks_, shared_.path_of(step));
    load_from(checkpoint);
  }

  // Only after a failure are all copies checked, to find one that is sound.
  LocalInventory::Links load_local(const LocalName& name) {
    constexpr int most_attempts = 3;
    for (int attempt = 1;; ++attempt) {
      LocalInventory::Links links = inventory_->assemble(name);
      try {
        OpenCheckpoint checkpoint(ranks_, links.for_reading());
        load_from(checkpoint);
        return links;
      } catch (const Error& error) {
        if (!is_of_a_file(error) || attempt == most_attempts ||
            !LocalInventory::drop_damaged_copies(links.local))
          throw;
      }
    }
  }

  void finish(std::int64_t step, LocalInventory::Links links) {
    shared_.set_aside(damaged_, step);
    if (!lost_.empty() && lost_.begin()->first != step)
      report_loss(fmt::format("Went back to step {}", step));
    require_untainted();
    if (local_ == nullptr) return;
    std::string place = fmt::format("'{}'", shared_.path_of(step).string());
    if (!links.local.empty()) {
      place = fmt::format("the local tier in '{}'", local_->stores().folder().string());
      if (!links.shared.empty())
        place += fmt::format(", after '{}'", links.shared.back().path.string());
    }
    if (ranks_.rank() == 0) note("restored step {} from {}", step, place);
    local_->go_on_from(*inventory_, std::move(links.local));
  }

  void give_up() {
    if (!damaged_.empty()) {
      damaged(
          "{}. No checkpoint in '{}' is whole; restore one from a backup, or start afresh in "
          "another folder",
          damaged_.begin()->second, shared_.path().string());
    }
    if (!touched_.empty()) {
      damaged(
          "{}. The state may hold some of its values, and there is no other checkpoint; start the "
          "job again",
          lost_.begin()->second);
    }
    if (!lost_.empty()) report_loss("There is no other checkpoint, so the run starts afresh");
    if (local_ != nullptr) local_->go_on_from(*inventory_, {});
  }

  void report_loss(std::string_view outcome) const {
    if (ranks_.rank() == 0)
      log_message(Message::Kind::work_lost, fmt::format("{}. {}", lost_.begin()->second, outcome));
  }

  /// A load that failed may have written to keys, or to rows, that the older checkpoint lacks.
  void require_untainted() const {
    std::vector<std::string> not_overwritten = report_.not_in_checkpoint;
    for (const TensorInfo& tensor : loaded_) {
      if (touched_.contains(tensor.key) && touched_.at(tensor.key) != std::set{tensor.shape} &&
          !std::ranges::binary_search(report_.not_requested, tensor.key))
        not_overwritten.push_back(tensor.key);
    }
    for (const std::string& key : not_overwritten) {
      if (!touched_.contains(key)) continue;
      damaged(
          "'{}' may hold values of a damaged checkpoint, which has been set aside; start the job "
          "again",
          key);
    }
  }

  const Communicator& ranks_;
  SeriesFolder& shared_;
  LocalTier* local_;
  const LoadCheckpoint& load_;
  std::optional<LocalInventory> inventory_;
  SeriesFolder::Faults damaged_;                    // the reasons, in the shared folder
  SeriesFolder::Faults lost_;                       // and in the local tier
  std::map<std::string, std::set<Shape>> touched_;  // the shapes of tensors that failed to load
  std::vector<TensorInfo> loaded_;
  LoadReport report_;
};

}  // namespace

std::optional<std::pair<std::int64_t, LoadReport>> restore_newest(const Communicator& ranks,
                                                                  SeriesFolder& shared,
                                                                  LocalTier* local,
                                                                  const LoadCheckpoint& load) {
  return NewestSearch(ranks, shared, local, load).run();
}

}  // namespace weft::detail
