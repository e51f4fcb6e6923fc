#include "weft/data/detail/tokenizers/files/tokenizer_json.hpp"

// `tokenizers` 1.0 saves the same stages in another layout, which it calls version 2.0.
namespace weft::detail::tokenizers {
namespace {

void respell_patterns(Json& part, const std::filesystem::path& path) {
  if (!part.is_structured()) return;
  if (!part.contains("Regex") || !part["Regex"].is_object()) {
    for (Json& inner : part) respell_patterns(inner, path);
    return;
  }
  const Config regex(part["Regex"], path);
  std::string expression = regex.text("pattern");
  if (regex.text("syntax") != "oniguruma" && !Scanner::for_expression(expression)) {
    for (std::size_t at = 0; (at = expression.find("}+", at + 1)) != std::string::npos;) {
      const char before = expression[at - 1];
      if (before == ',' || (before >= '0' && before <= '9'))
        regex.refuse("a possessive repeat in the expression " + expression);
    }
    expression.insert(0, "(?-m)");
  }
  part["Regex"] = expression;
}

Json steps_for_piece_normalizer(const Config& config) {
  if (config.json().is_null()) return Json::array();
  if (config.type() == "PrefixSpace") return Json::array({config.json()});
  const std::string prepends = config.text("prepend", "always");
  const bool takes_runs = config.text("whitespace_match", "only_space") != "only_space";
  if (config.type() != "Metaspace" || (takes_runs && prepends != "always"))
    config.refuse("the piece normalizer " + config.json().dump());
  Json steps = Json::array();
  if (takes_runs) steps.push_back({{"type", "WhitespaceSplit"}});
  steps.push_back({{"type", "Metaspace"},
                   {"replacement", config.text("replacement")},
                   {"prepend_scheme", prepends},
                   {"split", false}});
  return steps;
}

void name_template_tokens(Json& step) {
  if (!step.is_object()) return;
  if (step.contains("processors")) {
    for (Json& inner : step["processors"]) name_template_tokens(inner);
  }
  if (!step.contains("single")) return;
  for (Json& part : step["single"]) {
    if (part.contains("ids")) {
      const std::string name = part["ids"].dump();
      step["special_tokens"][name] = part;
      part = {{"SpecialToken", {{"id", name}}}};
    } else if (part.contains("seq")) {
      part = {{"Sequence", {{"id", "A"}}}};
    }
  }
}

}  // namespace

void to_first_layout(Json& file, const std::filesystem::path& path) {
  for (const char* stage : {"normalizer", "pre_tokenizer", "decoder"})
    respell_patterns(file[stage], path);
  name_template_tokens(file["post_processor"]);
  const Config config(file, path);
  Json steps = steps_for_piece_normalizer(config["piece_normalizer"]);
  if (!file["pre_tokenizer"].is_null()) steps.push_back(file["pre_tokenizer"]);
  if (config["model"].flag("byte_level"))
    steps.push_back({{"type", "ByteLevel"}, {"use_regex", false}});
  file["pre_tokenizer"] = {{"type", "Sequence"}, {"pretokenizers", steps}};
}

}  // namespace weft::detail::tokenizers
