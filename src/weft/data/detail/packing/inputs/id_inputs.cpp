#include "weft/data/detail/packing/inputs/id_inputs.hpp"

#include <charconv>

#include "weft/core/detail/io/input/text_reader.hpp"
#include "weft/core/detail/log.hpp"
#include "weft/core/detail/text/spelling.hpp"
#include "weft/data/detail/reading/opening.hpp"
#include "weft/data/detail/text/json/json_lines.hpp"

namespace weft::detail {
namespace {

struct NumberCheck final : DocumentSink {
  void add(std::string_view text, std::int64_t /*line*/) override {
    for (const char byte : text) {
      const bool is_digit = byte >= '0' && byte <= '9';
      digits += is_digit ? 1 : 0;
      others += is_digit || byte == ' ' || byte == '\n' || byte == '\t' || byte == '-' ? 0 : 1;
    }
  }
  void end_document(std::int64_t /*line*/) override {}
  void drop_document() override {}

  std::int64_t digits = 0;
  std::int64_t others = 0;
};

/// It reads to the end if it must, since text with a single word in it has always been words.
bool have_only_numbers(Heartbeat& heartbeat, const Inputs& inputs, const PackOptions& options) {
  NumberCheck check;
  const auto is_settled = [&] { return check.others > 0 && check.digits + check.others > 1 << 20; };
  for (const TextInput& input : inputs.texts) {
    if (is_settled()) break;
    JsonLinesScanner scanner(options.field, check, [](std::int64_t, const std::string&) {});
    if (!options.skip_bad_lines) scanner.take_lists_of_ids();
    TextReader reader(input.path);
    for (std::string_view text; !is_settled() && !(text = reader.next()).empty();) {
      input.format == InputFormat::json_lines ? scanner.feed(text) : check.add(text, 0);
      heartbeat.advance(std::ssize(text));
    }
    scanner.finish();
  }
  if (check.others > 0 && check.digits > 4 * check.others) {
    warn(
        "{} is mostly digits, which the tokenizer words leaves out; if they are ids, use the "
        "tokenizer whitespace",
        inputs.name);
  }
  return check.digits > 0 && check.others == 0;
}

/// One of 2^63 or more has the bits that it has in a file of `u64`.
std::optional<std::int64_t> separator_among_items(const std::string& given) {
  if (lower_case(given) == "none") return std::nullopt;
  const auto spells = [&](auto& number) {
    const char* const end = given.data() + given.size();
    const auto result = std::from_chars(given.data(), end, number);
    return result.ptr == end && result.ec == std::errc();
  };
  if (std::int64_t id = 0; spells(id)) return id;
  if (std::uint64_t id = 0; spells(id)) return static_cast<std::int64_t>(id);
  bad_input("the separator is '{}'; for token files, give an id or none", given);
}

bool hold_ids(Heartbeat& heartbeat, const Inputs& inputs, const PackOptions& options) {
  if (inputs.are_tokens || inputs.are_id_lists) return true;
  if (inputs.has_pipe || inputs.has(InputFormat::parquet)) return false;
  bool are_numbers = false;
  heartbeat.run("open", 0, [&] {
    if (heartbeat.ranks().rank() == 0) are_numbers = have_only_numbers(heartbeat, inputs, options);
  });
  return heartbeat.ranks().any(are_numbers);
}

Inputs token_files_as_items(const Communicator& ranks,
                            const std::vector<std::filesystem::path>& paths,
                            const std::filesystem::path& output, const PackOptions& options) {
  Inputs inputs{.token_files = open_catalogue(ranks, paths, options.token_files, output)};
  const Catalogue& catalogue = *inputs.token_files;
  ranks.together([&] {
    inputs.name = catalogue.name;
    if (catalogue.starts.back() == 0)
      bad_input("there are no tokens in {}; give some", inputs.name);
    const std::string tokenizer = catalogue.lexicon ? catalogue.lexicon->tokenizer() : "";
    if (tokenizer == "words" || tokenizer == "whitespace")
      bad_input("{} already holds tokens; leave out the tokenizer, or pack the text", inputs.name);
    const PackOptions usual;
    if (options.documents != usual.documents || options.json_lines || options.skip_bad_lines) {
      bad_input(
          "{} holds tokens; leave out the options documents, format, field and skip-bad-lines",
          inputs.name);
    }
    inputs.separator =
        options.separator.empty() ? catalogue.separator : separator_among_items(options.separator);
    inputs.texts = {{paths.front(), catalogue.starts.back(), InputFormat::tokens}};
  });
  // New checksums must not vouch for old damage.
  if (std::ranges::any_of(catalogue.files, [](const auto& file) { return file.pack != nullptr; }))
    tokens_of({inputs.token_files, 0, catalogue.starts.back()}).verify(ranks);
  return inputs;
}

}  // namespace

PackOptions take_ids_as_items(Heartbeat& heartbeat, const std::vector<std::filesystem::path>& paths,
                              const std::filesystem::path& output, PackOptions options,
                              Inputs& inputs) {
  if (options.detect_ids && options.tokenizer == TokenizerKind::words &&
      hold_ids(heartbeat, inputs, options)) {
    options.tokenizer = TokenizerKind::whitespace;
  }
  if (inputs.are_tokens && options.tokenizer == TokenizerKind::whitespace) {
    inputs = token_files_as_items(heartbeat.ranks(), paths, output, options);
    options.separator.clear();  // the items get one of their own
  }
  return options;
}

}  // namespace weft::detail
