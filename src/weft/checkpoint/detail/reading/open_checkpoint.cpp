#include "weft/checkpoint/detail/reading/open_checkpoint.hpp"

#include "weft/checkpoint/detail/foreign/detection.hpp"
#include "weft/checkpoint/detail/foreign/foreign_reader.hpp"
#include "weft/checkpoint/detail/granularity.hpp"
#include "weft/checkpoint/detail/reading/chain_reader.hpp"
#include "weft/comm/detail/patterns/set_union.hpp"
#include "weft/core/detail/encoding/json.hpp"
#include "weft/core/detail/io/output/staging.hpp"
#include "weft/core/detail/log.hpp"

namespace weft::detail {
namespace {

using Texts = std::map<std::string, std::string>;

void check_locations(const Manifest& manifest, const std::string& key, const StoredTensor& tensor) {
  for (const Location& location : tensor.locations) {
    const auto file = manifest.files.find(location.file.name());
    if (file == manifest.files.end() || location.bytes > file->second.bytes - location.position ||
        location.first_block > file->second.header_bytes) {
      damaged("a piece of '{}' does not fit in '{}'", key, location.file.name());
    }
  }
}

void put_texts(Encoder& out, const Texts& texts) {
  out.number(std::ssize(texts));
  for (const auto& [key, text] : texts) out.text(key).text(text);
}

Texts take_texts(Decoder& in) {
  Texts texts;
  for (std::int64_t left = in.number(); left > 0; --left) {
    const std::string key(in.text());
    texts[key] = in.text();
  }
  return texts;
}

/// All but the index.
std::string outline_of(const Listing& listing) {
  Encoder out;
  out.number(static_cast<int>(listing.format)).text(listing.folder.string());
  out.flag(listing.has_checksums).text(common_as_json(listing.values.common).dump());
  put_texts(out, listing.values.settings);
  put_texts(out, listing.left_out);
  for (const std::string& name : listing.files) out.text(name);
  return std::move(out.bytes());
}

}  // namespace

OpenCheckpoint::OpenCheckpoint(const Communicator& group, const std::filesystem::path& given)
    : ranks(group), planners(planners_for(group.size())) {
  bool is_of_another = false;
  ranks.on_first_rank([&] {
    path = readable_path(given);
    if (!path_exists(path))
      bad_input("the checkpoint '{}' does not exist; check the path", given.string());
    watch_.add(path);
    watch_.add(path / "manifest.json");
    is_of_another = is_foreign(path);
  });
  path = ranks.broadcast(path);
  is_of_another = ranks.any(is_of_another);
  while_unchanged([&] {
    if (is_of_another) return open_foreign();
    chain = read_chain(ranks, path);
    open_own();
  });
}

OpenCheckpoint::OpenCheckpoint(const Communicator& group, Chain links)
    : ranks(group),
      path(links.back().path),
      chain(std::move(links)),
      planners(planners_for(group.size())) {
  open_own();
}

PlannerView OpenCheckpoint::view() const {
  PlannerView view{index, path.string(), manifest.block_bytes, ranks.size(), ranks.rank()};
  if (chain.empty() || !chain.back().remote) return view;
  view.openers_of = [this](const ReadTask& task) -> std::function<bool(int)> {
    const Link& link = chain[PieceHistory::decode(task.address).link];
    return link.remote ? link.remote->openers_of(task.location.file.name()) : nullptr;
  };
  return view;
}

void OpenCheckpoint::require_unchanged() const {
  ranks.on_first_rank([&] { watch_.check(); });
}

void OpenCheckpoint::while_unchanged(const std::function<void()>& work) const {
  try {
    work();
  } catch (const Error& error) {
    if (error.kind() == Error::Kind::damaged || error.kind() == Error::Kind::io)
      require_unchanged();
    throw;
  }
  if (foreign) require_unchanged();  // Weft's own checksums tie all its files together
}

void OpenCheckpoint::open_own() {
  manifest = chain.back().manifest;
  planners = planners_for(ranks.size(), chain.front().manifest.index_files);
  index = index_of(chain.front());
  for (std::size_t number = 1; number < chain.size(); ++number) {
    const Link& link = chain[number];
    PeerMessages messages;
    for (const auto& [key, tensor] : index_of(link))
      put_tensor(messages[planners.rank_for(patched_key(key))], key, tensor);
    messages = sparse_all_to_all(ranks, messages);
    ranks.together([&] {
      try {
        if (link.manifest.block_bytes != chain.front().manifest.block_bytes)
          damaged("its blocks are not of the size of its base's");
        apply_increment(index, tensors_in(messages), number);
      } catch (const Error& error) {
        damaged("the increment '{}' is damaged: {}", link.path.string(), error.what());
      }
    });
  }
}

Index OpenCheckpoint::index_of(const Link& link) const {
  const int planner = planners.planner_on(ranks.rank());
  const std::pair numbers =
      planner < 0 ? std::pair(0, -1) : planners.shares_of(planner, link.manifest.index_files);
  std::vector<FileRange> files;
  for (int number = numbers.first; number <= numbers.second; ++number)
    files.push_back({index_file_name(number)});
  ShardReader reader(link, 1);
  reader.fetch(ranks, files);
  Index own;
  ranks.together([&] {
    for (int number = numbers.first; const FileRange& file : files) {
      const std::string bytes = reader.open(file.file, "the places of tensors").header;
      try {
        Index part = decode_index(bytes);
        std::erase_if(part, [&](const auto& entry) {
          if (share_of(entry.first, link.manifest.index_files) != number)
            damaged("'{}' belongs in another", entry.first);
          return planners.rank_for(entry.first) != ranks.rank();
        });
        for (const auto& [key, tensor] : part) check_locations(link.manifest, key, tensor);
        own.merge(part);
      } catch (const Error& error) {
        damaged("'{}' is damaged: {}", reader.path_of(file.file).string(), error.what());
      }
      ++number;
    }
  });
  return own;
}

void OpenCheckpoint::open_foreign() {
  std::string outline;
  PeerMessages messages;
  ranks.on_first_rank([&] {
    const Listing listing = list_foreign(path);
    for (const std::string& name : listing.files) watch_.add(listing.folder / name);
    for (const std::string& warning : listing.warnings) warn_once("{}", warning);
    outline = outline_of(listing);
    for (const auto& [key, tensor] : listing.index)
      put_tensor(messages[planners.rank_for(key)], key, tensor);
  });
  outline = ranks.broadcast(std::move(outline));
  index = tensors_in(sparse_all_to_all(ranks, messages));

  Decoder in(outline);
  Listing& listing = foreign.emplace();
  listing.format = static_cast<CheckpointFormat>(in.number());
  listing.folder = in.text();
  listing.has_checksums = in.flag();
  manifest.block_bytes = granularity().block_bytes;
  manifest.values = {common_from_json(Json::parse(in.text())), take_texts(in)};
  listing.left_out = take_texts(in);
  while (in.has_more()) listing.files.emplace_back(in.text());
}

std::unique_ptr<BlockReader> OpenCheckpoint::new_reader(std::size_t most_open) {
  if (chain.size() == 1) return std::make_unique<ShardReader>(chain.front(), most_open);
  if (!foreign) return std::make_unique<ChainReader>(chain, most_open);
  return std::make_unique<ForeignReader>(*foreign, sound, manifest.block_bytes, most_open);
}

CheckpointInfo OpenCheckpoint::info() const {
  std::set<std::string> summaries;
  for (const auto& [key, tensor] : index) {
    std::int64_t bytes = 0;
    for (const Location& location : tensor.locations) bytes += location.bytes;
    Encoder out;
    put_facts(out.text(key), tensor.facts);
    summaries.insert(out.number(std::ssize(tensor.boxes)).number(bytes).bytes());
  }
  CheckpointInfo info{
      .version = manifest.version,
      .ranks = manifest.ranks,
      .files = foreign ? std::ssize(foreign->files) : std::ssize(manifest.files) + 1,
      .common = manifest.values.common,
      .settings = manifest.values.settings};
  if (foreign) {
    info.format = foreign->format;
    info.has_checksums = foreign->has_checksums;
    info.left_out = foreign->left_out;
    info.left_out.insert(unchecked.begin(), unchecked.end());
  }
  for (const std::string& summary : union_of(ranks, summaries)) {
    Decoder in(summary);
    const std::string key(in.text());
    const TensorFacts facts = take_facts(in);
    info.tensors.push_back({key, facts.type, Shape(facts.shape.begin(), facts.shape.end()),
                            facts.is_object, in.number(), in.number()});
  }
  std::ranges::sort(info.tensors, {}, &TensorInfo::key);
  return info;
}

}  // namespace weft::detail
