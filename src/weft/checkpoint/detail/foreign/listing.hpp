#pragma once

#include <filesystem>
#include <set>

#include "weft/checkpoint/detail/foreign/address.hpp"
#include "weft/checkpoint/detail/formats/index.hpp"
#include "weft/checkpoint/detail/formats/manifest.hpp"
#include "weft/checkpoint/reader.hpp"
#include "weft/core/detail/fail.hpp"

namespace weft::detail {

/// All that a checkpoint of another program holds, and where. One rank makes it.
struct Listing {
  CheckpointFormat format = CheckpointFormat::hf;
  std::filesystem::path folder = {};
  std::vector<std::string> files = {};  ///< Within the folder. A FileId's `rank` counts these.
  Index index = {};
  SharedValues values = {};
  std::map<std::string, std::string> left_out = {};
  bool has_checksums = true;
  std::vector<std::string> warnings = {};
  std::map<std::string, int, std::less<>> indexed = {};  ///< The file that an index gives each key.

  /// The number of a file. A name that could lead out of the folder is a `damaged` Error.
  int number_of(std::string_view name);

  [[nodiscard]] std::filesystem::path path_of(int file) const {
    return folder / files[static_cast<std::size_t>(file)];
  }

  void leave_out(std::string_view key, std::string reason);

  /// Whether an index gives the key to another file.
  [[nodiscard]] bool is_indexed_elsewhere(std::string_view key, int file) const;

  /// Whether this can be a key. If not, it is left out.
  bool admits(std::string_view key);

  /// The same for a key that must be new.
  bool admits_new(std::string_view key);

  /// `box` is sound, but need not be inside the tensor.
  void add_piece(std::string_view key, const TensorFacts& facts, const Region& box, int file,
                 const Address& address);

  /// Throws a `damaged` Error for a hole or an overlap.
  void check() const;

 private:
  std::map<std::string, int, std::less<>> numbers_;
};

/// A regular file, or a link to one. Anything else is a `damaged` Error.
File open_part(const std::filesystem::path& path);

/// Throws `error` again, with the name of the file if it is about its contents. Readers say only
/// what is wrong: with `damaged`, or for what may be sound with `bad_input`.
[[noreturn]] void rethrow_for(const std::filesystem::path& path, const Error& error);

template <class Work>
auto reading(const std::filesystem::path& path, Work work) {
  try {
    return work();
  } catch (const Error& error) {
    rethrow_for(path, error);
  }
}

/// A number, a bool or a text that can be common state.
std::optional<CommonValue> as_common(const PyValue& value);

/// Adds what `root` holds, with nested names joined by dots. The archive is in `file`.
void list_values(Listing& listing, const TorchArchive& archive, const PyValue& root, int file);

/// Whether a safetensors file says where its pieces lie in larger tensors.
bool has_offsets(const std::filesystem::path& path);

/// The tensors, with their boxes, of the safetensors that fill a file from `position` on.
std::map<std::string, std::pair<Region, StoredView>> safetensors_at(Listing& listing, int file,
                                                                    std::int64_t position);

// Each adds the files of these names in the listing's folder.
void list_dcp(Listing& listing, const std::vector<std::string>& metadata_names);
void list_safetensors(Listing& listing, const std::vector<std::string>& names);
void list_torch_file(Listing& listing, const std::string& name);

}  // namespace weft::detail
