#include "weft/checkpoint/reader.hpp"

#include <array>

#include "weft/checkpoint/detail/foreign/detection.hpp"
#include "weft/checkpoint/detail/loading/load_state.hpp"
#include "weft/checkpoint/detail/reading/shard_reader.hpp"
#include "weft/comm/detail/patterns/set_union.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/io/output/staging.hpp"
#include "weft/core/detail/log.hpp"

namespace weft {
namespace {

using Faults = std::map<detail::FileId, std::string>;

std::int64_t bytes_in(std::span<const detail::ReadTask> tasks, std::int64_t block_bytes) {
  std::int64_t total = 0;
  for (const detail::ReadTask& task : tasks) {
    total += std::min(task.end_block * block_bytes, task.location.bytes) -
             task.first_block * block_bytes;
  }
  return total;
}

/// The first fault in each file. A piece of a kind that Weft cannot read is none: its key goes to
/// `unread`, with the reason after a NUL.
Faults faults_in(std::span<const detail::ReadTask> tasks, detail::BlockReader& reader,
                 detail::Heartbeat& heartbeat, std::set<std::string>& unread) {
  Faults faults;
  std::vector<std::byte> buffer(static_cast<std::size_t>(reader.block_bytes()));
  for (const detail::ReadTask& task : tasks) {
    if (faults.contains(task.location.file)) continue;
    try {
      reader.open_for(task);
      for (std::int64_t block = task.first_block; block < task.end_block; ++block)
        reader.read(task, block, buffer.data());
    } catch (const Error& error) {
      if (error.kind() == Error::Kind::damaged) {
        faults[task.location.file] = error.what();
      } else if (error.kind() != Error::Kind::input) {
        throw;  // a file that is out of reach may well be sound
      } else {
        unread.insert(std::string(task.key) + '\0' + error.what());
      }
    }
    heartbeat.advance(bytes_in({&task, 1}, reader.block_bytes()));
  }
  return faults;
}

/// Those of one link, or of another program's checkpoint. Collective.
std::vector<std::string> verify_files(detail::OpenCheckpoint& checkpoint,
                                      const detail::PlannerView& view, detail::BlockReader& reader,
                                      const VerifyOptions& options,
                                      const detail::Link* link = nullptr) {
  const Communicator& ranks = checkpoint.ranks;
  const detail::PeerMessages answers = detail::sparse_all_to_all(ranks, plan_verification(view));
  Faults found;
  std::set<std::string> faults;  // each after the name of its file and a slash
  std::vector<detail::ReadTask> tasks;
  ranks.together([&] { tasks = detail::instructions_in(answers).tasks; });
  detail::Heartbeat heartbeat(ranks, {.show_progress = options.show_progress});
  std::set<std::string> unread;
  checkpoint.while_unchanged([&] {
    heartbeat.run(
        "verify", ranks.all_reduce(bytes_in(tasks, reader.block_bytes()), Reduction::sum), [&] {
          found = faults_in(tasks, reader, heartbeat, unread);
          if (ranks.rank() != 0 || link == nullptr) return;
          for (const std::string& name : detail::names_in(link->path)) {
            if (!name.ends_with(".safetensors") || link->manifest.files.contains(name)) continue;
            faults.insert(
                fmt::format("{}/'{}' is not part of the checkpoint, but PyTorch would read it",
                            name, (link->path / name).string()));
          }
        });
    found.merge(reader.audit(heartbeat));
  });
  for (const std::string& entry : detail::union_of(ranks, unread)) {
    const std::size_t end = entry.rfind('\0');
    const auto [place, is_new] =
        checkpoint.unchecked.emplace(entry.substr(0, end), entry.substr(end + 1));
    if (is_new && ranks.rank() == 0)
      detail::warn("did not check '{}': {}", place->first, place->second);
  }
  for (const auto& [file, fault] : found) faults.insert(file.name() + '/' + fault);

  std::vector<std::string> messages;
  std::string last_file;
  for (const std::string& fault : detail::union_of(ranks, faults)) {
    const std::string file = fault.substr(0, fault.find('/'));
    if (std::exchange(last_file, file) != file) messages.push_back(fault.substr(file.size() + 1));
  }
  if (!messages.empty()) checkpoint.require_unchanged();
  return messages;
}

}  // namespace

std::string_view name_of(CheckpointFormat format) {
  constexpr std::array names{"weft", "hf", "dcp", "megatron", "torch"};
  return names.at(static_cast<std::size_t>(format));
}

bool is_checkpoint(const std::filesystem::path& path) {
  if (const auto aside = detail::readable_path(path); aside != path) return is_checkpoint(aside);
  return detail::is_foreign(path) ||
         (detail::is_folder(path) && (detail::path_exists(path / "manifest.json") ||
                                      detail::path_exists(path / detail::index_file_name(0))));
}

struct CheckpointReader::Impl : detail::OpenCheckpoint {
  using OpenCheckpoint::OpenCheckpoint;
};

CheckpointReader::CheckpointReader(const Communicator& ranks, const std::filesystem::path& path)
    : impl_(std::make_unique<Impl>(ranks, path)) {}
CheckpointReader::CheckpointReader(CheckpointReader&&) noexcept = default;
CheckpointReader& CheckpointReader::operator=(CheckpointReader&&) noexcept = default;
CheckpointReader::~CheckpointReader() = default;

CheckpointInfo CheckpointReader::info() const {
  return impl_->info();
}

std::vector<std::filesystem::path> CheckpointReader::earlier_links() const {
  std::vector<std::filesystem::path> paths;
  for (std::size_t link = 0; link + 1 < impl_->chain.size(); ++link)
    paths.push_back(impl_->chain[link].path);
  return paths;
}

LoadReport CheckpointReader::load(State& state, const LoadOptions& options) const {
  return detail::load_state(*impl_, state, options);
}

std::vector<std::string> CheckpointReader::verify(const VerifyOptions& options) const {
  impl_->sound.clear();
  if (impl_->foreign) return verify_files(*impl_, impl_->view(), *impl_->new_reader(), options);
  std::vector<std::string> messages;
  for (const detail::Link& link : impl_->chain) {
    detail::Index own;
    impl_->while_unchanged([&] {
      if (impl_->chain.size() > 1) own = impl_->index_of(link);
    });
    const detail::PlannerView view{impl_->chain.size() > 1 ? own : impl_->index, link.path.string(),
                                   link.manifest.block_bytes, impl_->ranks.size(),
                                   impl_->ranks.rank()};
    detail::ShardReader reader(link, 1);
    std::ranges::move(verify_files(*impl_, view, reader, options, &link),
                      std::back_inserter(messages));
  }
  return messages;
}

}  // namespace weft
