#include "weft/checkpoint/reader.hpp"

#include <array>
#include <optional>

#include "weft/checkpoint/detail/foreign/detection.hpp"
#include "weft/checkpoint/detail/loading/cast_losses.hpp"
#include "weft/checkpoint/detail/loading/loading.hpp"
#include "weft/checkpoint/detail/loading/strictness.hpp"
#include "weft/checkpoint/detail/reading/open_checkpoint.hpp"
#include "weft/comm/detail/patterns/set_union.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/io/output/staging.hpp"
#include "weft/core/detail/kernels/profile_region.hpp"
#include "weft/core/detail/log.hpp"
#include "weft/reshard/detail/recorded_settings.hpp"
#include "weft/state/detail/device_memory.hpp"

namespace weft {
namespace {

using detail::FlatState;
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

LoadReport CheckpointReader::load(State& state, const LoadOptions& options) const {
  const detail::ProfileRegion region("weft::checkpoint::load");
  const Communicator& ranks = impl_->ranks;
  const std::string folder = impl_->path.string();
  const detail::SharedValues& saved = impl_->manifest.values;
  ranks.require_same("load options",
                     fmt::format("{} {} {} {}", static_cast<int>(options.not_in_checkpoint),
                                 static_cast<int>(options.not_requested), options.allow_cast,
                                 options.share_reads));
  std::optional<FlatState> flat;
  ranks.together([&] {
    detail::wait_for_kernels();
    check_shared_values(folder, saved,
                        flat.emplace(detail::contents_of(state), FlatState::Use::load));
    detail::wait_for_kernels();  // those of the factories
  });
  const detail::PeerMessages descriptors =
      detail::sparse_all_to_all(ranks, describe_items(flat->items, impl_->planners));
  detail::LoadPlan plan;
  ranks.together([&] {
    plan = plan_load(impl_->view(), descriptors, options);
    if (impl_->foreign) check_left_out(folder, impl_->foreign->left_out, plan, options);
  });
  LoadReport report = check_keys(ranks, folder, plan, saved, *flat, options);

  const detail::PeerMessages answers =
      detail::sparse_all_to_all_in_batches(ranks, [&](const detail::SendBatch& send) {
        assign_reads(impl_->view(), std::move(plan), options, send);
      });
  const auto reader = impl_->new_reader();
  detail::LossesByKey losses;
  impl_->while_unchanged([&] {
    losses = load_items(ranks, detail::instructions_in(answers), *flat, *reader);
    detail::Heartbeat heartbeat(ranks);
    reader->require_sound(heartbeat);
  });
  if (options.allow_cast) warn_of_cast_losses(ranks, folder, losses);
  for (const auto& [key, value] : saved.common) {
    if (flat->variables.contains(key)) flat->variables.at(key)->set(value);
  }
  compare_recorded_settings(ranks, *flat, saved.settings);
  ranks.together([&] { flat->finish_load(report.not_in_checkpoint); });
  report.bytes_read = reader->bytes_read;
  report.files_opened = reader->files_opened;
  return report;
}

std::vector<std::string> CheckpointReader::verify(const VerifyOptions& options) const {
  const Communicator& ranks = impl_->ranks;
  const detail::PeerMessages answers =
      detail::sparse_all_to_all(ranks, plan_verification(impl_->view()));
  impl_->sound.clear();
  const auto reader = impl_->new_reader();
  Faults found;
  std::set<std::string> faults;  // each after the name of its file and a slash
  std::vector<detail::ReadTask> tasks;
  ranks.together([&] { tasks = detail::instructions_in(answers).tasks; });
  detail::Heartbeat heartbeat(ranks, {.show_progress = options.show_progress});
  std::set<std::string> unread;
  impl_->while_unchanged([&] {
    heartbeat.run(
        "verify", ranks.all_reduce(bytes_in(tasks, reader->block_bytes()), Reduction::sum), [&] {
          found = faults_in(tasks, *reader, heartbeat, unread);
          if (ranks.rank() != 0 || impl_->foreign) return;
          for (const std::string& name : detail::names_in(impl_->path)) {
            if (!name.ends_with(".safetensors") || impl_->manifest.files.contains(name)) continue;
            faults.insert(
                fmt::format("{}/'{}' is not part of the checkpoint, but PyTorch would read it",
                            name, (impl_->path / name).string()));
          }
        });
    found.merge(reader->audit(heartbeat));
  });
  for (const std::string& entry : detail::union_of(ranks, unread)) {
    const std::size_t end = entry.rfind('\0');
    const auto [place, is_new] =
        impl_->unchecked.emplace(entry.substr(0, end), entry.substr(end + 1));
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
  if (!messages.empty()) impl_->require_unchanged();
  return messages;
}

}  // namespace weft
