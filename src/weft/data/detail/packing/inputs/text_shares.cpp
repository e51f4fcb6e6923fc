#include "weft/core/detail/encoding/checksum.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/data/detail/packing/inputs/share_reader.hpp"
#include "weft/data/detail/text/json/json_lines.hpp"
#include "weft/data/detail/text/text_share.hpp"
#include "weft/data/detail/text/utf8_sanitizer.hpp"

namespace weft::detail {
namespace {

class TextShareReader {
 public:
  TextShareReader(const ShareReader& reader, const InputShare& share,
                  const ShareReader::Breaks& breaks)
      : reader_(reader),
        options_(reader.options),
        encoding_(reader.encoding),
        input_(reader.inputs.texts[share.input]),
        breaks_(breaks),
        share_(share),
        text_(open(share.begin, share.end)) {}

  void read_all(bool encodes) {
    for (const std::int64_t end = share_.end; share_.begin < end; share_.begin = share_.end) {
      stats_ = {static_cast<std::int64_t>(share_.input)};
      if (!encodes) {
        read([](std::string_view) {});
      } else if (input_.format == InputFormat::json_lines) {
        encode_json_lines();
      } else {
        encode_text();
      }
      stats_.overlong = encoding_.take_overlong();
      share_.end = std::min(share_.end, end);
      breaks_.take(share_, stats_);
    }
  }

 private:
  [[nodiscard]] TextShare open(std::int64_t begin, std::int64_t end) const {
    Cuts cuts{"\n"};
    if (input_.format == InputFormat::text) {
      if (options_.documents != Documents::line)
        cuts.after = options_.documents == Documents::paragraph ? "\n\n" : "";
      cuts.between_words = encoding_.encoder().can_cut_before_space();
    }
    return {input_.path, begin, end < input_.bytes ? end : TextShare::to_the_end, cuts,
            [this](std::int64_t bytes) { reader_.heartbeat.advance(bytes); }};
  }

  /// Passes the text up to the next break to `take`, in whole characters.
  void read(const std::function<void(std::string_view)>& take) {
    Utf8Sanitizer sanitizer(options_.tokenizer == TokenizerKind::bytes);
    share_.end = text_.read(
        [&](std::string_view part) {
          stats_.crc = crc_of(part, stats_.crc);
          stats_.bytes += std::ssize(part);
          take(sanitizer.sanitize(part));
        },
        breaks_.is_due);
    take(sanitizer.finish());
    stats_.invalid_bytes = sanitizer.invalid_bytes();
    stats_.nuls = sanitizer.nuls();
    stats_.line_ends = sanitizer.line_ends();
  }

  void encode_json_lines() {
    const auto on_bad_line = [&](std::int64_t line, const std::string& fault) {
      if (!options_.skip_bad_lines) refuse_line(line, fault);
      if (stats_.bad_lines.count == 0) stats_.first_fault = fault;
      stats_.bad_lines.note(line);
    };
    JsonLinesScanner scanner(options_.field, encoding_, on_bad_line, options_.prompt_field);
    // With skip_bad_lines, released commands leave lists out.
    if (options_.tokenizer == TokenizerKind::whitespace && !options_.skip_bad_lines)
      scanner.take_lists_of_ids();
    read([&](std::string_view text) { scanner.feed(text); });
    scanner.finish();
    const FaultCount& halves = scanner.lone_surrogates();
    stats_.invalid_bytes.note(halves.first_line, halves.count);
    stats_.repeated_fields = scanner.repeated_fields();
  }

  void encode_text() {
    if (text_.is_inside()) encoding_.enter_document();
    TextScanner scanner(options_.documents, encoding_, text_.is_inside());
    bool is_at_start = share_.begin == 0 && !options_.json_lines;
    read([&](std::string_view text) {
      if (!text.empty() && std::exchange(is_at_start, false))
        stats_.starts_as_json = text.starts_with("{\"");
      scanner.feed(text);
    });
    if (text_.is_inside()) encoding_.leave_document(stats_.line_ends + 1);
    encoding_.end_document(stats_.line_ends + 1);
  }

  // The lines before a share are counted only now that they are needed.
  [[noreturn]] void refuse_line(std::int64_t line, const std::string& fault) const {
    if (share_.begin > 0) {
      open(0, share_.begin).read([&](std::string_view text) {
        line += std::ranges::count(text, '\n');
      });
    }
    bad_input(
        "'{}', line {}: {}. Mend it, or name the right field, or leave out all such lines with "
        "skip-bad-lines",
        input_.path.string(), line, fault);
  }

  const ShareReader& reader_;
  const PackOptions& options_;
  Encoding& encoding_;
  const TextInput& input_;
  const ShareReader::Breaks& breaks_;
  InputShare share_;  // since the last break
  TextShare text_;
  InputStats stats_;
};

}  // namespace

void read_text_share(const ShareReader& reader, InputShare share, bool encodes,
                     const ShareReader::Breaks& breaks) {
  TextShareReader(reader, share, breaks).read_all(encodes);
}

}  // namespace weft::detail
