#include "weft/checkpoint/detail/python/zip.hpp"

#include "weft/core/detail/encoding/checksum.hpp"
#include "weft/core/detail/encoding/little_endian.hpp"
#include "weft/core/detail/fail.hpp"

// The records are those of PKWARE's APPNOTE.TXT, sections 4.3 and 4.5.3.
namespace weft::detail {
namespace {

using U16 = std::uint16_t;
using U32 = std::uint32_t;

constexpr std::string_view entry_magic = "PK\x01\x02";
constexpr std::string_view end_magic = "PK\x05\x06";
constexpr std::string_view end64_magic = "PK\x06\x06";
constexpr std::string_view locator_magic = "PK\x06\x07";
constexpr std::string_view descriptor_magic = "PK\x07\x08";
constexpr std::size_t header_bytes = 30;
constexpr std::size_t entry_bytes = 46;
constexpr std::size_t end_bytes = 22;
constexpr std::size_t locator_bytes = 20;
constexpr std::int64_t max_directory_bytes = 256 << 20;

std::string read_directory(const Window& window) {
  // A comment of up to 64 KiB may follow the last record, but PyTorch writes none.
  for (const std::int64_t reach : {64, 66'000}) {
    const std::int64_t bytes = std::min(reach, window.size());
    const std::string tail = window.read(window.size() - bytes, bytes);
    if (tail.size() < end_bytes) break;
    const std::size_t end = tail.rfind(end_magic, tail.size() - end_bytes);
    if (end == std::string::npos || (end < locator_bytes && bytes < window.size())) continue;
    std::int64_t size = number_at<U32>(tail, end + 12);
    std::int64_t offset = number_at<U32>(tail, end + 16);
    if (end >= locator_bytes && tail.compare(end - locator_bytes, 4, locator_magic) == 0) {
      const std::string end64 = window.read(number_at<std::int64_t>(tail, end - 12), 56);
      if (!end64.starts_with(end64_magic)) break;
      size = number_at<std::int64_t>(end64, 40);
      offset = number_at<std::int64_t>(end64, 48);
    }
    if (size > max_directory_bytes && size < window.size())
      bad_input("its ZIP directory is over the limit of 256 MiB");
    return window.read(offset, size);
  }
  damaged("it has no ZIP directory, as after a copy that was cut short");
}

/// The numbers that did not fit in their own fields.
std::string_view zip64_field_in(std::string_view extra) {
  while (extra.size() >= 4) {
    const std::string_view field = extra.substr(4, number_at<U16>(extra, 2));
    if (number_at<U16>(extra, 0) == 1) return field;
    extra.remove_prefix(4 + field.size());
  }
  return {};
}

template <class... Numbers>
std::string record(std::string_view magic, Numbers... numbers) {
  std::string bytes(magic);
  (append_number(bytes, numbers), ...);
  return bytes;
}

// The CRC and the sizes come after the data, and names are UTF-8.
constexpr U16 entry_flags = 0x0808;
constexpr U16 zip_version = 20;
constexpr U32 start_of_1980 = 0x21 << 16;

}  // namespace

Window::Window(const File& file, std::int64_t position, std::int64_t bytes)
    : file_(&file), start_(position), size_(bytes) {
  if (const std::int64_t size = file.size(); bytes > size || position > size - bytes)
    damaged("it has {} bytes, too few for the {} from byte {} on", size, bytes, position);
}

std::string Window::read(std::int64_t offset, std::int64_t bytes) const {
  if (offset < 0 || bytes < 0 || bytes > size_ || offset > size_ - bytes)
    damaged("it ends too soon, or an offset in it is out of range");
  const auto count = static_cast<std::size_t>(bytes);
  if (file_ == nullptr) return std::string(memory_.substr(static_cast<std::size_t>(offset), count));
  std::string text(count, '\0');
  file_->read_at(start_ + offset, std::as_writable_bytes(std::span(text)));
  return text;
}

ZipReader::ZipReader(const Window& window) : window_(window) {
  const std::string directory = read_directory(window);
  for (std::string_view rest = directory; !rest.empty();) add_entry(rest);
}

void ZipReader::add_entry(std::string_view& directory) {
  const auto take = [&](std::size_t bytes) {
    if (bytes > directory.size()) damaged("its ZIP directory ends too soon");
    return std::exchange(directory, directory.substr(bytes)).substr(0, bytes);
  };
  const std::string_view fixed = take(entry_bytes);
  if (!fixed.starts_with(entry_magic)) damaged("its ZIP directory has a broken entry");
  const std::string_view name = take(number_at<U16>(fixed, 28));
  std::string_view wide = zip64_field_in(take(number_at<U16>(fixed, 30)));
  take(number_at<U16>(fixed, 32));
  const auto number = [&](std::size_t at) -> std::int64_t {
    if (number_at<U32>(fixed, at) != UINT32_MAX || wide.size() < 8)
      return number_at<U32>(fixed, at);
    return number_at<std::int64_t>(std::exchange(wide, wide.substr(8)), 0);
  };
  const std::int64_t bytes = number(24);
  const bool is_plain =
      number(20) == bytes && number_at<U16>(fixed, 10) == 0 && number_at<U16>(fixed, 8) % 2 == 0;
  const Entry entry{number(42), bytes, number_at<U32>(fixed, 16), is_plain};
  has_crcs_ = has_crcs_ || entry.crc != 0;
  if (!entries_.emplace(name.substr(name.find('/') + 1), entry).second)
    damaged("it has the entry '{:.200}' twice", name);
}

Storage ZipReader::locate(std::string_view name) const {
  const auto found = entries_.find(name);
  if (found == entries_.end()) damaged("it lacks the entry '{:.200}'", name);
  const auto& [header_at, bytes, crc, is_plain] = found->second;
  if (!is_plain)
    bad_input("its entry '{:.200}' is compressed or encrypted; load and save it in PyTorch", name);
  const std::string header = window_.read(header_at, header_bytes);
  const std::int64_t offset =
      header_at + std::ssize(header) + number_at<U16>(header, 26) + number_at<U16>(header, 28);
  if (!header.starts_with(zip_magic) || bytes < 0 || bytes > window_.size() - offset)
    damaged("its entry '{:.200}' is not where its directory says", name);
  return {window_.start() + offset, bytes, has_crcs_ ? std::optional(crc) : std::nullopt};
}

std::string ZipReader::read(std::string_view name, std::int64_t max_bytes) const {
  const Storage storage = locate(name);
  if (storage.bytes > max_bytes) {
    bad_input("its entry '{:.200}' has {} bytes, over the limit of {}", name, storage.bytes,
              max_bytes);
  }
  std::string bytes = window_.read(storage.position - window_.start(), storage.bytes);
  if (storage.crc && storage.crc != crc_of(bytes)) damaged("its '{:.200}' fails its CRC", name);
  return bytes;
}

void ZipReader::verify() const {
  std::int64_t left = window_.size();  // entries that overlap would make this quadratic
  for (const auto& [name, entry] : entries_) left -= std::ssize(read(name, left));
}

void ZipWriter::emit(std::string_view bytes) {
  written_ += std::ssize(bytes);
  if (written_ >= UINT32_MAX) fail(Error::Kind::internal, "a ZIP archive has reached 4 GiB");
  sink_(bytes);
}

void ZipWriter::begin(std::string_view name) {
  end_entry();
  name_ = fmt::format("archive/{}", name);
  header_ = written_;
  const std::size_t unpadded = static_cast<std::size_t>(written_) + header_bytes + name_.size() + 4;
  const auto padding = static_cast<U16>((64 - unpadded % 64) % 64);
  emit(record(zip_magic, zip_version, entry_flags, U16{0}, start_of_1980, U32{0}, U32{0}, U32{0},
              static_cast<U16>(name_.size()), static_cast<U16>(4 + padding)) +
       name_ + record("FB", padding) + std::string(padding, '\0'));
  data_ = written_;
  crc_ = 0;
}

void ZipWriter::append(std::string_view bytes) {
  crc_ = crc_of(bytes, crc_);
  emit(bytes);
}

void ZipWriter::end_entry() {
  if (name_.empty()) return;
  const auto bytes = static_cast<U32>(written_ - data_);
  emit(record(descriptor_magic, crc_, bytes, bytes));
  directory_ += record(entry_magic, zip_version, zip_version, entry_flags, U16{0}, start_of_1980,
                       crc_, bytes, bytes, static_cast<U16>(name_.size()), U32{0}, U32{0}, U32{0},
                       static_cast<U32>(header_)) +
                name_;
  ++entries_;
}

std::int64_t ZipWriter::finish() {
  end_entry();
  emit(directory_ + record(end_magic, U32{0}, entries_, entries_,
                           static_cast<U32>(directory_.size()), static_cast<U32>(written_),
                           U16{0}));
  return written_;
}

}  // namespace weft::detail
