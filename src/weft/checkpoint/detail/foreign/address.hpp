#pragma once

#include "weft/checkpoint/detail/python/torch_archive.hpp"

namespace weft::detail {

/// How to get at a piece of a checkpoint that another program wrote. An *item* is one torch.save
/// archive inside a DCP file. It is opened only by the ranks that read it.
struct Address {
  enum class Kind {
    view,         ///< The piece is `view`.
    tensor_item,  ///< `view.storage` is an item, with a tensor of `view`'s type and shape.
    object_item,  ///< `view.storage` is an item, whose own bytes are the piece.
    held          ///< The piece is `held`.
  };

  Kind kind = Kind::view;
  StoredView view = {};
  bool is_compressed = false;
  std::int64_t skipped = 0;  ///< Elements of the tensor that come before the piece.
  std::string_view held = {};

  [[nodiscard]] std::string encoded() const;

  /// `held` points into the bytes.
  static Address decode(std::string_view bytes);
};

/// Undoes zstd into a file that has no name, in the folder for temporary files. Throws a `damaged`
/// Error past `max_bytes`.
File expanded(const Window& item, std::int64_t max_bytes);

}  // namespace weft::detail
