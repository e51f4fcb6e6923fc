#include "weft/data/detail/tokenizers/stages/normalizers.hpp"

#include "weft/core/detail/text/utf8.hpp"
#include "weft/data/detail/tokenizers/stages/matchers.hpp"

namespace weft::detail::tokenizers {
namespace {

/// From a rule that appends what one character becomes. For ASCII that is one byte, or nothing.
Normalizer by_character(void (*rule)(std::string&, std::int32_t)) {
  std::array<int, 128> ascii{};
  bool keeps_ascii = true;
  for (std::size_t code = 0; code < ascii.size(); ++code) {
    std::string result;
    rule(result, static_cast<std::int32_t>(code));
    ascii[code] = result.empty() ? -1 : result[0];
    keeps_ascii = keeps_ascii && ascii[code] == static_cast<int>(code);
  }
  return [=](std::string_view text, std::string& out) {
    while (true) {
      const std::string_view run = text.substr(0, end_of_ascii(text, 0));
      out += run;
      if (!keeps_ascii) {
        char* kept = out.data() + out.size() - run.size();
        for (const char byte : run) {
          const int result = ascii[static_cast<unsigned char>(byte)];
          *kept = static_cast<char>(result);
          kept += result >= 0 ? 1 : 0;
        }
        out.resize(static_cast<std::size_t>(kept - out.data()));
      }
      if (run.size() == text.size()) return;
      const Character character = first_character(text.substr(run.size()));
      rule(out, character.code);
      text.remove_prefix(run.size() + character.bytes);
    }
  };
}

template <bool (*IsDropped)(std::int32_t)>
void append_unless(std::string& out, std::int32_t code) {
  if (!IsDropped(code)) append_utf8(out, code);
}

void append_cleaned(std::string& out, std::int32_t code) {
  const bool is_blank = code == '\t' || code == '\n' || code == '\r';
  if (is_blank || (code != 0xfffd && !is_control(code)))
    append_utf8(out, is_space(code) ? ' ' : code);
}

void append_spacing_chinese(std::string& out, std::int32_t code) {
  const auto is_in = [code](std::int32_t first, std::int32_t last) {
    return code >= first && code <= last;
  };
  const bool is_chinese = is_in(0x3400, 0x4dbf) || is_in(0x4e00, 0x9fff) || is_in(0xf900, 0xfaff) ||
                          is_in(0x20000, 0x2a6df) || is_in(0x2a700, 0x2b81f) ||
                          is_in(0x2b920, 0x2ceaf) || is_in(0x2f800, 0x2fa1f);
  if (is_chinese) out += ' ';
  append_utf8(out, code);
  if (is_chinese) out += ' ';
}

void append_as_nmt(std::string& out, std::int32_t code) {
  constexpr std::u32string_view blanks =
      U"\t\n\f\r\u1680\u200b\u200c\u200d\x200e\x200f\u2028\u2029\u2581\ufeff\ufffd";
  if (blanks.find(static_cast<char32_t>(code)) != std::u32string_view::npos) {
    out += ' ';
  } else if (code == 0 || (code >= ' ' && code != 0x7f && code != 0x8f && code != 0x9f)) {
    append_utf8(out, code);
  }
}

Normalizer normal_form(NormalForm form) {
  return [form](std::string_view text, std::string& out) { append_normal_form(out, text, form); };
}

void add_bert(const Config& config, std::vector<Normalizer>& steps) {
  const bool lowers = config.flag("lowercase", true);
  if (config.flag("clean_text", true)) steps.push_back(by_character(append_cleaned));
  if (config.flag("handle_chinese_chars", true))
    steps.push_back(by_character(append_spacing_chinese));
  if (config.flag("strip_accents", lowers)) {
    steps.push_back(normal_form({.composes = false, .is_compatible = false}));
    steps.push_back(by_character(append_unless<is_nonspacing_mark>));
  }
  if (lowers) steps.push_back(by_character(append_lower_case));
}

Normalizer read_normalizer(const Config& config) {
  const std::string type = config.type();
  if (type == "NFC" || type == "NFD" || type == "NFKC" || type == "NFKD")
    return normal_form({.composes = type.back() == 'C', .is_compatible = type[2] == 'K'});
  if (type == "Lowercase") return by_character(append_lower_case);
  if (type == "StripAccents") return by_character(append_unless<is_combining_mark>);
  if (type == "Nmt") return by_character(append_as_nmt);
  if (type == "Precompiled") return read_precompiled(config);
  if (type == "Prepend") {
    return [prefix = config.text("prepend")](std::string_view text, std::string& out) {
      out.append(prefix).append(text);
    };
  }
  if (const std::string mark = type == "Replace" ? config.text("content") : "";
      !mark.empty() && mark.size() <= 4 && config["pattern"].text("String") == " ") {
    return [mark](std::string_view text, std::string& out) { append_with_marks(out, text, mark); };
  }
  if (type == "Replace") {
    return [matcher = read_matcher(config), content = config.text("content")](std::string_view text,
                                                                              std::string& out) {
      append_replaced(out, text, matcher, content);
    };
  }
  if (type != "Strip") config.refuse_type("normalizer");
  return [left = config.flag("strip_left"), right = config.flag("strip_right")](
             std::string_view text, std::string& out) {
    if (left) text.remove_prefix(leading_spaces(text));
    if (right) text.remove_suffix(trailing_spaces(text));
    out += text;
  };
}

}  // namespace

std::vector<Normalizer> read_normalizers(const Config& config) {
  std::vector<Normalizer> steps;
  for (const Config& step : config.steps("normalizers")) {
    if (step.type() == "BertNormalizer") {
      add_bert(step, steps);
    } else {
      steps.push_back(read_normalizer(step));
    }
  }
  return steps;
}

std::string_view normalized(const std::vector<Normalizer>& steps, std::string_view text,
                            std::array<std::string, 2>& storage) {
  for (std::size_t step = 0; step < steps.size() && !text.empty(); ++step) {
    std::string& out = storage[step % 2];
    out.clear();
    steps[step](text, out);
    check_growth(out.size());
    text = out;
  }
  return text;
}

}  // namespace weft::detail::tokenizers
