#include "weft/data/tokens.hpp"

#include <algorithm>
#include <array>

#include "weft/core/detail/fail.hpp"
#include "weft/data/detail/order/held_out.hpp"
#include "weft/data/detail/reading/catalogue.hpp"
#include "weft/data/detail/reading/opening.hpp"
#include "weft/data/detail/reading/verification.hpp"

namespace weft {
namespace {

void check_range(const detail::TokenRange& range, std::int64_t first, std::int64_t count) {
  if (first < 0 || count < 0 || count > range.count - first) {
    detail::bad_input("cannot take {} tokens from position {} of {}, which has {}", count, first,
                      range.catalogue->name, range.count);
  }
}

Tokens whole(std::shared_ptr<const detail::Catalogue> catalogue) {
  const std::int64_t count = catalogue->starts.back();
  return detail::tokens_of({std::move(catalogue), 0, count});
}

}  // namespace

const detail::TokenRange& detail::range_of(const Tokens& tokens) {
  return tokens.range_;
}

Tokens detail::tokens_of(TokenRange range) {
  return Tokens(std::move(range));
}

std::string_view name_of(TokenFile::Format format) {
  constexpr std::array<std::string_view, 6> names{"LITPKDS", "Megatron", "llm.c",
                                                  "npy",     "bare",     "litData"};
  return names.at(static_cast<std::size_t>(format));
}

void Tokens::read(std::int64_t first, std::span<std::int64_t> ids) const {
  check_range(range_, first, std::ssize(ids));
  const detail::Catalogue& catalogue = *range_.catalogue;
  catalogue.for_each_part(
      range_.first + first, ids,
      [&](std::size_t number, std::int64_t start, std::span<std::int64_t> part) {
        const detail::StoredFile& file = catalogue.files[number];
        detail::read_ids(file, detail::reopen(file), start, part);
      });
}

Tokens Tokens::slice(std::int64_t first, std::int64_t count) const {
  check_range(range_, first, count);
  return Tokens({range_.catalogue, range_.first + first, count});
}

std::pair<Tokens, Tokens> Tokens::split(double fraction) const {
  std::int64_t held = detail::count_held_out(size(), fraction);
  if (const std::int64_t row = range_.catalogue->row_length; row > 0 && held > 0) {
    const std::int64_t end = range_.first + size();
    // The nearest cut that still holds something out.
    const std::int64_t cut = std::min(end - held + row / 2, end - 1) / row * row;
    held = std::min(end - cut, size());
  }
  return {slice(0, size() - held), slice(size() - held, held)};
}

std::string Tokens::fingerprint() const {
  const std::string& all = range_.catalogue->fingerprint;
  if (size() == range_.catalogue->starts.back()) return all;
  return fmt::format("{} from {}", all, range_.first);
}

std::vector<TokenFile> Tokens::files() const {
  std::vector<TokenFile> files;
  for (const detail::StoredFile& file : range_.catalogue->files) files.push_back(file.facts);
  return files;
}

std::optional<std::int64_t> Tokens::separator() const {
  return range_.catalogue->separator;
}

std::optional<std::int64_t> Tokens::id_count() const {
  return range_.catalogue->id_count;
}

std::optional<std::int64_t> Tokens::documents() const {
  return range_.catalogue->documents;
}

std::optional<std::string> Tokens::tokenizer() const {
  const auto& lexicon = range_.catalogue->lexicon;
  return lexicon ? std::optional(lexicon->tokenizer()) : std::nullopt;
}

std::optional<std::int64_t> Tokens::row_length() const {
  const std::int64_t length = range_.catalogue->row_length;
  return length > 0 ? std::optional(length) : std::nullopt;
}

std::vector<Word> Tokens::read_vocabulary() const {
  return range_.catalogue->required_lexicon().read_words();
}

std::string Tokens::decode(std::span<const std::int64_t> ids) const {
  return range_.catalogue->required_lexicon().decode(ids);
}

std::int64_t Tokens::verify(const Communicator& ranks, const VerifyOptions& options) const {
  detail::Heartbeat heartbeat(ranks, {.show_progress = options.show_progress});
  return detail::verify_catalogue(heartbeat, *range_.catalogue);
}

Tokens open_tokens(const std::filesystem::path& path, const TokensOptions& options) {
  return whole(detail::open_catalogue(path, options));
}

Tokens open_tokens(const Communicator& ranks, const std::vector<std::filesystem::path>& paths,
                   const TokensOptions& options) {
  return whole(detail::open_catalogue(ranks, paths, options));
}

}  // namespace weft
