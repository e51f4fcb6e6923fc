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

  /// The number of a file. A name that could lead out of the folder is a `damaged` Error.
  int number_of(std::string_view name);

  [[nodiscard]] std::filesystem::path path_of(int file) const {
    return folder / files[static_cast<std::size_t>(file)];
  }

  void leave_out(std::string_view key, std::string reason);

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

/// Runs `work`, and names the file in any fault that it finds with the contents.
template <class Work>
auto reading(const std::filesystem::path& path, Work work) {
  try {
    return work();
  } catch (const Error& error) {
    const bool is_fault =
        error.kind() == Error::Kind::damaged || error.kind() == Error::Kind::input;
    if (!is_fault || std::string_view(error.what()).starts_with("'" + path.string())) throw;
    damaged("'{}' cannot be read: {}. If it is damaged, copy or download it again", path.string(),
            error.what());
  }
}

/// A number, a bool or a text that can be common state.
std::optional<CommonValue> as_common(const PyValue& value);

/// Adds what `root` holds, with nested names joined by dots. The archive is in `file`.
void list_values(Listing& listing, const TorchArchive& archive, const PyValue& root, int file);

/// Whether a safetensors file says where its pieces lie in larger tensors.
bool has_offsets(const std::filesystem::path& path);

// Each adds the files of these names in the listing's folder.
void list_dcp(Listing& listing, const std::vector<std::string>& metadata_names);
void list_safetensors(Listing& listing, const std::vector<std::string>& names);
void list_torch_file(Listing& listing, const std::string& name);

}  // namespace weft::detail
