#pragma once

#include <memory>

#include "weft/checkpoint/detail/python/pickler.hpp"
#include "weft/checkpoint/detail/python/zip.hpp"
#include "weft/state/detail/boxes.hpp"

// What `torch.save` writes: a pickle, and beside it the *storages* that its tensors are views of.
namespace weft::detail {

/// A tensor in a file. All its elements are inside its storage.
struct StoredView {
  ElementType type = ElementType::u8;
  Storage storage = {};
  std::int64_t origin = 0;  ///< In the storage. This and the strides are in bytes.
  Extents shape = {};
  Extents strides = {};
};

/// Thrown for a sound value that Weft has no form for. It says what the value is.
struct Unsupported : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Of a global such as `torch.float32`. Throws `Unsupported`.
ElementType type_of_dtype(const PyValue& dtype);
std::string dtype_of(ElementType type);

/// Whether a file that starts with these bytes is in the format of before PyTorch 1.6.
bool is_old_torch_file(std::string_view start);

/// Faults are `damaged` Errors, and limits `input` Errors. They do not name the file.
class TorchArchive {
 public:
  /// What the window shows must outlive this.
  explicit TorchArchive(const Window& window);

  [[nodiscard]] const Pickle& pickle() const { return *pickle_; }
  [[nodiscard]] const PyValue& root() const { return pickle_->root(); }

  static bool is_tensor(const PyValue& value);

  /// Throws `Unsupported` for a tensor that is sparse, quantized, a wrapper of others, and so on.
  [[nodiscard]] StoredView view_of(const PyValue& tensor) const;

  /// Up to 1 GiB of a storage, checked against its CRC.
  [[nodiscard]] std::string read(const Storage& storage) const;

 private:
  void open_old_format();
  [[nodiscard]] Storage storage_named(std::string_view key) const;

  Window window_;
  std::optional<ZipReader> zip_;
  std::string bytes_;
  std::unique_ptr<Pickle> pickle_;
  std::map<std::string_view, Storage> old_storages_;
};

/// What `torch.load` reads as the value of this pickle.
std::string archive_of(std::string_view pickle);

/// Whether the bytes are a sound archive in the ZIP format.
bool is_torch_archive(std::string_view bytes);

/// Starts the archive of a row-major tensor. Append its elements, and finish.
void begin_tensor(ZipWriter& zip, ElementType type, const Extents& shape);

}  // namespace weft::detail
