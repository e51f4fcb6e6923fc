#include "weft/checkpoint/detail/tiers/local_checkpoint.hpp"

#include <cstdio>
#include <deque>

#include "weft/checkpoint/detail/reading/whole_file.hpp"
#include "weft/checkpoint/detail/tiers/stripe_transfers.hpp"
#include "weft/comm/detail/patterns/heartbeat.hpp"
#include "weft/comm/detail/patterns/set_union.hpp"
#include "weft/core/detail/encoding/little_endian.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/io/output/process.hpp"
#include "weft/core/detail/log.hpp"

namespace weft::detail {
namespace {

namespace fs = std::filesystem;

class FilesInStores final : public RemoteFiles {
 public:
  explicit FilesInStores(const LocalCheckpoint& checkpoint) : checkpoint_(checkpoint) {}

  [[nodiscard]] std::function<bool(int)> openers_of(const std::string& file) const override {
    return [&placement = checkpoint_.stores->placement(), &holders = holders_of(file)](int rank) {
      return std::ranges::any_of(
          holders, [&](int holder) { return placement.store(holder) == placement.store(rank); });
    };
  }

  void fetch(std::span<const FileRange> ranges, std::byte* memory) const override {
    const auto turn = static_cast<std::size_t>(checkpoint_.stores->ranks().rank());
    std::vector<Stripe> stripes;
    for (const auto& [file, offset, bytes] : ranges) {
      const std::vector<int>& holders = holders_of(file);
      if (bytes > 0) stripes.push_back({bytes, {{holders[turn % holders.size()], file, offset}}});
    }
    StripeTransfers transfers(*checkpoint_.stores);
    transfers.start(checkpoint_.name.text(), std::move(stripes), memory);
    transfers.finish();
  }

 private:
  [[nodiscard]] const std::vector<int>& holders_of(const std::string& file) const {
    return checkpoint_.holdings.files.at(file).ranks;
  }

  const LocalCheckpoint& checkpoint_;
};

/// Throws unless it is sound.
std::string read_parity_header(const fs::path& path) {
  const File file = File::open(path, Error::Kind::damaged);
  std::string header(parity_length_bytes, '\0');
  file.read_at(0, std::as_writable_bytes(std::span(header)));
  const auto most = static_cast<std::size_t>(std::min<std::int64_t>(file.size(), 64 << 20));
  header.resize(std::min<std::size_t>(number_at<std::uint64_t>(header, 0), most));
  file.read_at(0, std::as_writable_bytes(std::span(header)));
  stripes_in(header);
  return header;
}

/// The text that the first store with a sound one has. Collective.
std::string first_sound_manifest(const Stores& stores, const LocalName& name) {
  const Communicator& ranks = stores.ranks();
  const fs::path folder = stores.folder() / name.text();
  std::string text;
  ranks.together([&] {
    try {
      if (!stores.list(name.text()).empty()) text = read_checkpoint_manifest(folder);
    } catch (const Error& error) {
      if (error.kind() == Error::Kind::input) throw;  // of a later Weft
    }
  });
  const int first = ranks.all_reduce(text.empty() ? ranks.size() : ranks.rank(), Reduction::min);
  if (first == ranks.size())
    damaged("no node has a sound manifest of the local checkpoint '{}'", name.text());
  return ranks.broadcast(text, first);
}

}  // namespace

LocalCheckpoint::LocalCheckpoint(const Stores& all, LocalName own_name, const std::string& text)
    : stores(&all),
      name(std::move(own_name)),
      manifest(parse_checkpoint_manifest(folder(), text)),
      checksum(detail::checksum(text)) {
  for (const auto& [file, record] : manifest.files) holdings.files[file].bytes = record.bytes;
}

LocalCheckpoint LocalCheckpoint::survey(const Stores& stores, const LocalName& name) {
  LocalCheckpoint found(stores, name, first_sound_manifest(stores, name));
  std::set<std::string> own;
  for (const std::string& file : stores.list(name.text())) {
    // What cannot be read counts as lost.
    (void)failure_of([&] {
      const bool is_parity = file.starts_with(parity_prefix);
      if (!is_parity && !found.manifest.files.contains(file)) return;
      const std::string header = is_parity ? read_parity_header(found.folder() / file) : "";
      own.insert(Encoder().text(file).number(stores.ranks().rank()).text(header).bytes());
    });
  }
  // The ranks of a store take turns to speak for its files.
  std::map<int, std::deque<int>> turns;
  for (int rank = 0; rank < stores.ranks().size(); ++rank)
    turns[stores.placement().store(rank)].push_back(rank);
  for (const std::string& entry : union_of(stores.ranks(), own)) {
    Decoder in(entry);
    const std::string file(in.text());
    std::deque<int>& members = turns[in.small_number()];
    const int rank = members.emplace_back(members.front());
    members.pop_front();
    if (const std::string header(in.text()); !header.empty()) {
      found.holdings.parity.push_back({rank, file, stripes_in(header), header});
    } else {
      found.holdings.files[file].ranks.push_back(rank);
    }
  }
  return found;
}

Link LocalCheckpoint::link() const {
  return {folder(), manifest, std::make_shared<FilesInStores>(*this)};
}

void LocalCheckpoint::write_manifest() const {
  if (stores->is_leader()) replace_checkpoint_manifest(stores->make_folder(name.text()), manifest);
}

void LocalCheckpoint::make_whole() {
  const auto require_all = [&](const Holdings& held, const std::string& reason) {
    if (held.missing() == nullptr) return;
    damaged("no node of this job has '{}' of the local checkpoint '{}'{}", *held.missing(),
            name.text(), reason);
  };
  Holdings planned = holdings;
  const std::vector<StripedFile> rebuilt = planned.rebuild(stores->placement());
  require_all(planned, holdings.parity.empty() ? "" : ", or enough to rebuild it");
  if (rebuilt.empty()) return;
  try {
    StripeTransfers transfers(*stores);
    transfers.start(name.text(), rebuilt);
    transfers.finish();
  } catch (const Error& error) {
    require_all(holdings, fmt::format(", and rebuilding it failed: {}", error.what()));
  }
  holdings = std::move(planned);
  std::set<std::string> names;
  for (const StripedFile& file : rebuilt) names.insert(file.name);
  drop_damaged_copies(names);
  require_all(holdings, ", and what parity gave for it is damaged");
}

bool LocalCheckpoint::drop_damaged_copies(const std::set<std::string>& only) {
  const Communicator& ranks = stores->ranks();
  const Link own{folder(), manifest};
  std::set<std::string> dropped;
  Heartbeat heartbeat(ranks);
  heartbeat.run("verify", 0, [&] {
    for (const auto& [file, entry] : holdings.files) {
      if (std::ranges::count(entry.ranks, ranks.rank()) == 0 ||
          (!only.empty() && !only.contains(file)))
        continue;
      try {
        read_whole_file(own, file, [&](auto bytes) { heartbeat.advance(std::ssize(bytes)); });
      } catch (const Error& error) {
        if (!is_of_a_file(error)) throw;
        warn("on {}, {}. That copy is no longer used", host_name(), error.what());
        if (error.kind() == Error::Kind::damaged)
          std::rename((folder() / file).c_str(), (folder() / (file + ".damaged")).c_str());
        dropped.insert(Encoder().text(file).number(ranks.rank()).bytes());
      }
    }
  });
  const std::vector<std::string> all = union_of(ranks, dropped);
  for (const std::string& entry : all) {
    Decoder in(entry);
    std::vector<int>& holders = holdings.files.at(std::string(in.text())).ranks;
    std::erase(holders, in.small_number());
  }
  return !all.empty();
}

}  // namespace weft::detail
