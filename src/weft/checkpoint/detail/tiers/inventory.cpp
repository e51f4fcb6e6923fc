#include "weft/checkpoint/detail/tiers/inventory.hpp"

#include "weft/checkpoint/detail/series/steps.hpp"
#include "weft/comm/detail/patterns/set_union.hpp"
#include "weft/core/detail/encoding/manifest.hpp"
#include "weft/core/detail/log.hpp"

namespace weft::detail {

Chain LocalInventory::Links::for_reading() const {
  Chain chain = shared;
  for (const std::shared_ptr<LocalCheckpoint>& link : local) chain.push_back(link->link());
  return chain;
}

LocalInventory::LocalInventory(const Stores& stores, const SeriesFolder& shared)
    : stores_(stores),
      shared_(shared),
      history_(LocalHistory::read(stores.ranks(), shared.path())) {
  // Removing the newest checkpoints is how a user goes back.
  if (history_ && shared.newest() < history_->flushed_step) {
    if (stores.ranks().rank() == 0) {
      warn_once("'{}' has been removed, so the local checkpoints that followed it are not used",
                shared.path_of(history_->flushed_step).string());
    }
    history_.reset();
  }
  if (!history_) return;
  std::set<std::string> own;
  for (const std::string& folder : stores.list()) {
    const std::optional<LocalName> name = LocalName::parse(folder);
    // One without a manifest was never finished.
    if (name && history_->has(*name) && std::ranges::count(stores.list(folder), manifest_name) != 0)
      own.insert(folder);
  }
  for (const std::string& folder : union_of(stores.ranks(), own))
    names_.insert(LocalName::parse(folder).value());
}

std::shared_ptr<LocalCheckpoint> LocalInventory::surveyed(const LocalName& name) {
  std::shared_ptr<LocalCheckpoint>& known = surveyed_[name];
  if (known) return known;
  known = std::make_shared<LocalCheckpoint>(LocalCheckpoint::survey(stores_, name));
  known->is_flushed = shared_.holds(name.step, known->checksum);
  return known;
}

/// Null if only the shared folder has it whole.
std::shared_ptr<LocalCheckpoint> LocalInventory::whole_parent_of(const LocalCheckpoint& child) {
  const ParentLink& parent = child.manifest.parent.value();
  std::string reason = "no node of this job has it";
  for (const LocalName& name : names_) {
    if (step_name(name.step) != parent.name || name.step >= child.name.step) continue;
    try {
      std::shared_ptr<LocalCheckpoint> found = surveyed(name);
      if (found->checksum != parent.checksum) continue;
      found->make_whole();
      return found;
    } catch (const Error& error) {
      if (error.kind() != Error::Kind::damaged) throw;
      reason = error.what();
    }
  }
  if (const auto step = step_named(parent.name); step && shared_.holds(*step, parent.checksum))
    return nullptr;
  damaged("the local increment '{}' needs '{}', which was not flushed, and {}", child.name.text(),
          parent.name, reason);
}

LocalInventory::Links LocalInventory::assemble(const LocalName& name) {
  Links links{{}, {surveyed(name)}};
  links.local.back()->make_whole();
  while (const std::optional<ParentLink>& parent = links.local.back()->manifest.parent) {
    std::shared_ptr<LocalCheckpoint> found = whole_parent_of(*links.local.back());
    if (!found) {
      links.shared = read_chain(stores_.ranks(), shared_.path() / parent->name);
      break;
    }
    links.local.push_back(std::move(found));
  }
  std::ranges::reverse(links.local);
  return links;
}

bool LocalInventory::drop_damaged_copies(const LocalChain& chain) {
  bool has_dropped = false;
  for (const std::shared_ptr<LocalCheckpoint>& link : chain)
    has_dropped = link->drop_damaged_copies() || has_dropped;
  return has_dropped;
}

}  // namespace weft::detail
