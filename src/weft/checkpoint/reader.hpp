#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "weft/comm/communicator.hpp"
#include "weft/core/verify_options.hpp"
#include "weft/state/state.hpp"

namespace weft {

/// What to do about keys that only one side has. They are in the LoadReport in any case.
enum class Strictness { ignore, warn, error };

/// All ranks give the same.
struct LoadOptions {
  /// Keys of the state. If this is not an error, they keep their values.
  Strictness not_in_checkpoint = Strictness::error;

  /// Keys of the checkpoint that no rank's state has.
  Strictness not_requested = Strictness::ignore;

  /// Whether a tensor may have another type than it was saved with: floats among themselves,
  /// complex numbers likewise, and integers where they fit.
  bool allow_cast = false;

  /// Whether bytes that several ranks need are read by one, and sent to the others.
  bool share_reads = true;
};

/// The lists are sorted, and the same on all ranks.
struct LoadReport {
  std::vector<std::string> not_in_checkpoint;
  std::vector<std::string> not_requested;

  /// Objects that were saved on another grid, and keep their values. They are an error when
  /// `not_in_checkpoint` is, and else always get a warning.
  std::vector<std::string> on_another_grid;

  std::int64_t bytes_read = 0;  ///< Of tensors and objects, by this rank.
  std::int64_t files_opened = 0;
};

struct TensorInfo {
  std::string key;
  ElementType type = ElementType::u8;
  Shape shape;             ///< For objects, of their grid.
  bool is_object = false;  ///< Whether it is a grid of ShardedObjects.
  std::int64_t pieces = 0;
  std::int64_t bytes = 0;
};

enum class CheckpointFormat {
  weft,
  hf,        ///< safetensors: one file, a Hugging Face folder, or PyTorch's shards of each rank.
  dcp,       ///< PyTorch's distributed checkpoint.
  megatron,  ///< Its `torch_dist`.
  torch      ///< From `torch.save`.
};

std::string_view name_of(CheckpointFormat format);

struct CheckpointInfo {
  CheckpointFormat format = CheckpointFormat::weft;
  std::int64_t version = 0;  ///< This and `ranks` are 0 for another format than Weft's.
  std::int64_t ranks = 0;    ///< That saved it.
  std::int64_t files = 0;
  bool has_checksums = true;
  std::vector<TensorInfo> tensors = {};  ///< By key.
  std::map<std::string, CommonValue> common = {};
  std::map<std::string, std::string> settings = {};
  std::map<std::string, std::string> left_out = {};  ///< What Weft cannot read of it, and why.
};

/// Whether `path` is a file, or a folder with the files of some format, sound or not. Local.
bool is_checkpoint(const std::filesystem::path& path);

/// An open checkpoint, whatever format, ranks and sharding it has. Every call is collective, and an
/// Error is thrown on all ranks.
class CheckpointReader {
 public:
  /// Reads and checks what describes the checkpoint, and none of its tensors.
  CheckpointReader(const Communicator& ranks, const std::filesystem::path& path);
  CheckpointReader(CheckpointReader&& other) noexcept;
  CheckpointReader& operator=(CheckpointReader&& other) noexcept;
  ~CheckpointReader();

  /// Collective too: no rank holds the whole index.
  [[nodiscard]] CheckpointInfo info() const;

  /// The checkpoints that an increment needs, from its base on. For any other, none. Local.
  [[nodiscard]] std::vector<std::filesystem::path> earlier_links() const;

  /// Fills `state`. It reads only the blocks that some rank needs, and verifies each. In
  /// PyTorch's formats one CRC covers a whole piece, so the first load reads all of that.
  ///
  /// After an `input` Error, such as a setting that differs, the state is unchanged, unless an
  /// object or a factory refused what it was given, or a piece in DCP turned out to be of a kind
  /// that Weft cannot read. After any other it may be partly loaded.
  LoadReport load(State& state, const LoadOptions& options = {}) const;

  /// Reads everything, shared out among the ranks, and returns a message for each damaged file.
  /// A file that the system will not read, as for lack of permission, is an `io` Error instead,
  /// and so is a checkpoint that is removed meanwhile. What it could not read, `info` then lists
  /// as left out.
  [[nodiscard]] std::vector<std::string> verify(const VerifyOptions& options = {}) const;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace weft
