#include "weft/checkpoint/detail/foreign/listing.hpp"

#include <algorithm>

#include "weft/core/detail/verdicts.hpp"
#include "weft/core/messages.hpp"
#include "weft/reshard/detail/flat_state.hpp"

namespace weft::detail {

namespace fs = std::filesystem;

int Listing::number_of(std::string_view name) {
  if (name.size() > 4096) damaged("it has a file name of over 4096 bytes");
  if (const auto known = numbers_.find(name); known != numbers_.end()) return known->second;
  const fs::path path(name);
  if (name.empty() || name.find('\0') != std::string::npos || path.is_absolute() ||
      std::find(path.begin(), path.end(), "..") != path.end()) {
    damaged("the file name '{:.200}' in it leads out of the checkpoint", name);
  }
  files.emplace_back(name);
  return numbers_[files.back()] = static_cast<int>(files.size() - 1);
}

void Listing::leave_out(std::string_view key, std::string reason) {
  left_out.emplace(key.substr(0, max_key_bytes), std::move(reason));
}

bool Listing::is_indexed_elsewhere(std::string_view key, int file) const {
  const auto found = indexed.find(key);
  return found != indexed.end() && found->second != file;
}

bool Listing::admits(std::string_view key) {
  if (!can_be_key(key)) leave_out(key, "its name is empty, reserved, not UTF-8 or over 4096 bytes");
  return can_be_key(key);
}

bool Listing::admits_new(std::string_view key) {
  if (!admits(key)) return false;
  const bool is_new = !index.contains(key) && !values.common.contains(std::string(key));
  if (!is_new) leave_out(key, "two values have this name, and only the first is read");
  return is_new;
}

void Listing::add_piece(std::string_view key, const TensorFacts& facts, const Region& box, int file,
                        const Address& address) {
  StoredTensor& tensor = index.try_emplace(std::string(key), StoredTensor{facts}).first->second;
  if (tensor.facts != facts)
    damaged("'{}' is {} in it, but {} elsewhere", key, facts.text(), tensor.facts.text());
  if (volume(box.shape) == 0) return;
  std::int64_t bytes = volume(box.shape) * size_of(facts.type);
  if (facts.is_object)
    bytes =
        address.kind == Address::Kind::held ? std::ssize(address.held) : address.view.storage.bytes;
  tensor.boxes.push_back(box);
  tensor.locations.push_back({{file}, address.view.storage.position, bytes});
  tensor.addresses.push_back(address.encoded());
}

void Listing::check() const {
  std::int64_t room = std::int64_t{1} << 60U;
  for (const auto& [key, tensor] : index) {
    if (const auto fault = fault_in(tensor)) {
      damaged(
          "'{}' is not one whole checkpoint: in the tensor '{}', {}. Check that no file is "
          "missing, and none is left from another save",
          folder.string(), key, *fault);
    }
    for (const Location& location : tensor.locations) {
      room -= std::min(location.bytes, room + 1);
      if (room < 0) damaged("'{}' claims to hold over 2^60 bytes", folder.string());
    }
  }
}

void rethrow_for(const fs::path& path, const Error& error) {
  const std::string_view reason = error.what();
  if (!reason.starts_with("'" + printable(path.string()))) {
    if (error.kind() == Error::Kind::damaged) file_is_damaged(path, reason);
    if (error.kind() == Error::Kind::input) file_is_unsupported(path, reason);
  }
  throw Error(error.kind(), error.what());
}

File open_part(const fs::path& path) {
  std::error_code ignored;
  if (!path_exists(path)) {
    damaged("'{}' is missing{}; copy or download it again", path.string(),
            fs::is_symlink(path, ignored) ? ", since it is a link to nothing" : "");
  }
  if (!fs::is_regular_file(path, ignored)) damaged("'{}' is not a regular file", path.string());
  return File::open(path, Error::Kind::damaged);
}

}  // namespace weft::detail
