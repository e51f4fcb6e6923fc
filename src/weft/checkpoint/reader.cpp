#include "weft/checkpoint/reader.hpp"

#include <optional>

#include "weft/checkpoint/detail/loading.hpp"
#include "weft/checkpoint/detail/strictness.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/staging.hpp"
#include "weft/state/detail/device_memory.hpp"

namespace weft {
namespace {

namespace fs = std::filesystem;
using detail::Inventory;

fs::path shared_path(const Communicator& ranks, const fs::path& folder) {
  std::string path;
  ranks.on_first_rank([&] { path = detail::readable_path(folder); });
  return ranks.broadcast(path);
}

detail::Manifest shared_manifest(const Communicator& ranks, const fs::path& folder) {
  std::string text;
  ranks.on_first_rank([&] {
    std::error_code ignored;
    if (!fs::is_directory(folder, ignored)) {
      detail::bad_input("the checkpoint '{}' does not exist, or is not a folder; check the path",
                        folder.string());
    }
    text = detail::read_checkpoint_manifest(folder);
  });
  text = ranks.broadcast(std::move(text));
  detail::Manifest manifest;
  ranks.together([&] { manifest = detail::parse_checkpoint_manifest(folder, text); });
  return manifest;
}

void check_locations(const detail::Manifest& manifest, const std::string& key,
                     const detail::StoredTensor& tensor) {
  for (const detail::Location& location : tensor.locations) {
    const auto file = manifest.files.find(location.file.name());
    if (file == manifest.files.end() || location.bytes > file->second.bytes - location.position ||
        location.first_block > file->second.header_bytes) {
      detail::damaged("a piece of '{}' does not fit in '{}'", key, location.file.name());
    }
  }
}

/// The first fault in each file, after its name and a slash.
std::set<std::string> faults_in(std::span<const detail::ReadTask> tasks,
                                detail::BlockReader& reader, const ProgressCallback& progress) {
  std::set<std::string> faults;
  std::int64_t total = 0;
  for (const detail::ReadTask& task : tasks) {
    total += std::min(task.end_block * reader.block_bytes(), task.location.bytes) -
             task.first_block * reader.block_bytes();
  }
  std::vector<std::byte> buffer(static_cast<std::size_t>(reader.block_bytes()));
  std::optional<detail::FileId> damaged_file;
  for (const detail::ReadTask& task : tasks) {
    if (task.location.file == damaged_file) continue;
    try {
      reader.open_for(task);
      for (std::int64_t block = task.first_block; block < task.end_block; ++block)
        reader.read(task, block, buffer.data());
    } catch (const Error& error) {
      damaged_file = task.location.file;
      faults.insert(task.location.file.name() + '/' + error.what());
    }
    if (progress) progress(reader.bytes_read, total);
  }
  return faults;
}

}  // namespace

struct CheckpointReader::Impl {
  Impl(const Communicator& group, const fs::path& path)
      : ranks(group),
        folder(shared_path(group, path)),
        manifest(shared_manifest(ranks, folder)),
        planners(ranks.size(), manifest.index_files) {
    ranks.together([&] {
      const int planner = planners.planner_on(ranks.rank());
      if (planner < 0) return;
      const auto [first, last] = planners.shares_of(planner, manifest.index_files);
      for (int number = first; number <= last; ++number) read_index(number);
    });
  }

  /// Keeps the tensors that this rank plans.
  void read_index(int number) {
    const std::string name = detail::index_file_name(number);
    detail::BlockReader reader(folder, manifest);
    const std::string& bytes = reader.open(name, "the places of tensors");
    try {
      detail::Index part = detail::decode_index(bytes);
      std::erase_if(part, [&](const auto& entry) {
        if (detail::share_of(entry.first, manifest.index_files) != number)
          detail::damaged("'{}' belongs in another", entry.first);
        return planners.rank_for(entry.first) != ranks.rank();
      });
      for (const auto& [key, tensor] : part) check_locations(manifest, key, tensor);
      index.merge(part);
    } catch (const Error& error) {
      detail::damaged("'{}' is damaged: {}", (folder / name).string(), error.what());
    }
  }

  [[nodiscard]] detail::PlannerView view() const {
    return {index, folder.string(), manifest.block_bytes, ranks.size(), ranks.rank()};
  }

  Communicator ranks;
  fs::path folder;
  detail::Manifest manifest;
  detail::Planners planners;
  detail::Index index;
};

CheckpointReader::CheckpointReader(const Communicator& ranks, const fs::path& folder)
    : impl_(std::make_unique<Impl>(ranks, folder)) {}
CheckpointReader::CheckpointReader(CheckpointReader&&) noexcept = default;
CheckpointReader& CheckpointReader::operator=(CheckpointReader&&) noexcept = default;
CheckpointReader::~CheckpointReader() = default;

CheckpointInfo CheckpointReader::info() const {
  std::set<std::string> summaries;
  for (const auto& [key, tensor] : impl_->index) {
    std::int64_t bytes = 0;
    for (const detail::Location& location : tensor.locations) bytes += location.bytes;
    detail::Encoder out;
    put_facts(out.text(key), tensor.facts);
    summaries.insert(out.number(std::ssize(tensor.boxes)).number(bytes).bytes());
  }
  const detail::Manifest& manifest = impl_->manifest;
  CheckpointInfo info{
      manifest.version,       manifest.ranks,          std::ssize(manifest.files) + 1, {},
      manifest.values.common, manifest.values.settings};
  for (const std::string& summary : detail::union_of(impl_->ranks, summaries)) {
    detail::Decoder in(summary);
    const std::string key(in.text());
    const detail::TensorFacts facts = take_facts(in);
    info.tensors.push_back({key, facts.type, Shape(facts.shape.begin(), facts.shape.end()),
                            facts.is_object, in.number(), in.number()});
  }
  std::ranges::sort(info.tensors, {}, &TensorInfo::key);
  return info;
}

LoadReport CheckpointReader::load(State& state, const LoadOptions& options) const {
  const Communicator& ranks = impl_->ranks;
  const std::string folder = impl_->folder.string();
  const detail::SharedValues& saved = impl_->manifest.values;
  ranks.require_same(
      "load options",
      fmt::format("{} {} {} {}", static_cast<int>(options.not_in_checkpoint),
                  static_cast<int>(options.not_requested), options.cast, options.share_reads));
  std::optional<Inventory> inventory;
  ranks.together([&] {
    detail::wait_for_kernels();
    check_shared_values(folder, saved,
                        inventory.emplace(detail::contents_of(state), Inventory::Use::load));
    detail::wait_for_kernels();  // those of the factories
  });
  const detail::Mail claims = detail::deliver(ranks, claims_of(inventory->items, impl_->planners));
  detail::LoadPlan plan;
  ranks.together([&] { plan = plan_load(impl_->view(), claims, options); });
  LoadReport report = judge_keys(ranks, folder, plan, saved, *inventory, options);

  const detail::Mail answers = detail::deliver(ranks, plan.answers);
  detail::BlockReader reader(impl_->folder, impl_->manifest);
  load_items(ranks, detail::orders_in(answers), *inventory, reader);
  ranks.together([&] { inventory->finish_load(report.not_in_checkpoint); });
  for (const auto& [key, value] : saved.common) {
    if (inventory->variables.contains(key)) inventory->variables.at(key)->set(value);
  }
  report.bytes_read = reader.bytes_read;
  report.files_opened = reader.files_opened;
  return report;
}

std::vector<std::string> CheckpointReader::verify(const ProgressCallback& progress) const {
  const Communicator& ranks = impl_->ranks;
  const detail::Mail answers = detail::deliver(ranks, plan_verification(impl_->view()));
  std::set<std::string> faults;
  ranks.together([&] {
    const std::vector<detail::ReadTask> tasks = detail::orders_in(answers).tasks;
    detail::BlockReader reader(impl_->folder, impl_->manifest);
    faults = faults_in(tasks, reader, progress);
    if (ranks.rank() != 0) return;
    for (const std::string& name : detail::names_in(impl_->folder)) {
      if (!name.ends_with(".safetensors") || impl_->manifest.files.contains(name)) continue;
      faults.insert(fmt::format("{}/'{}' is not part of the checkpoint, but PyTorch would read it",
                                name, (impl_->folder / name).string()));
    }
  });
  std::vector<std::string> messages;
  std::string last_file;
  for (const std::string& fault : detail::union_of(ranks, faults)) {
    const std::string file = fault.substr(0, fault.find('/'));
    if (std::exchange(last_file, file) != file) messages.push_back(fault.substr(file.size() + 1));
  }
  return messages;
}

}  // namespace weft
