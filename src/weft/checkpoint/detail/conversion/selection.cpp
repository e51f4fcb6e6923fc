#include "weft/checkpoint/detail/conversion/selection.hpp"

#include <algorithm>
#include <set>

#include "weft/checkpoint/detail/formats/safetensors.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/memory/convert.hpp"
#include "weft/core/detail/text/pattern.hpp"
#include "weft/core/detail/text/utf8.hpp"
#include "weft/reshard/detail/flat_state.hpp"

namespace weft::detail {
namespace {

class KeyRules {
 public:
  explicit KeyRules(const ConvertOptions& options) : options_(options) {
    for (const auto& [from, to] : options.rename) {
      if (std::ranges::count(to, '*') <= std::ranges::count(from, '*')) continue;
      bad_input("cannot rename '{}' to '{}'; give the second no more * than the first", from, to);
    }
  }

  bool selects(const std::string& key) {
    const bool is_included = matches_any(options_.include, key) || options_.include.empty();
    return !matches_any(options_.exclude, key) && is_included;
  }

  std::optional<ElementType> cast_for(const std::string& key) {
    return matches_any(options_.no_cast, key) ? std::nullopt : options_.cast;
  }

  std::string renamed(const std::string& source_key) {
    std::string key = source_key;
    for (const auto& [from, to] : options_.rename) {
      const auto parts = match(from, key);
      if (!parts) continue;
      used_.insert(&from);
      std::string result;
      auto part = parts->begin();
      for (const char& letter : to)
        result += letter == '*' ? *part++ : std::string_view(&letter, 1);
      key = std::move(result);
    }
    if (!can_be_key(key))
      bad_input("'{}' would be named '{:.200}', which no key can be; change the rule", source_key,
                key);
    return key;
  }

  void require_all_used() const {
    const auto require = [&](const std::string& pattern) {
      if (used_.contains(&pattern)) return;
      bad_input(
          "the pattern '{}' matches no key. It must match a whole key, so end it with * to "
          "take all that start so; 'weft ckpt info' lists them",
          pattern);
    };
    std::ranges::for_each(options_.include, require);
    std::ranges::for_each(options_.exclude, require);
    std::ranges::for_each(options_.no_cast, require);
    for (const auto& rule : options_.rename) require(rule.from);
  }

 private:
  bool matches_any(const std::vector<std::string>& patterns, const std::string& key) {
    bool matches = false;
    for (const std::string& pattern : patterns) {
      if (!match(pattern, key)) continue;
      used_.insert(&pattern);
      matches = true;
    }
    return matches;
  }

  const ConvertOptions& options_;
  std::set<const std::string*> used_;
};

/// Remembers where each new name came from.
class RenamedKeys {
 public:
  const std::string& reserve(const std::string& key, const std::string& source_key) {
    const auto [place, is_new] = sources_.emplace(key, source_key);
    if (!is_new) {
      bad_input("'{}' and '{}' would both be named '{}'; rename or exclude one", place->second,
                source_key, key);
    }
    return place->first;
  }

 private:
  std::map<std::string, std::string> sources_;
};

TargetTensor entry_for(const TensorInfo& tensor, const std::string& key,
                       std::optional<ElementType> cast) {
  const bool is_cast = cast && !tensor.is_object && can_convert(tensor.type, *cast);
  const ElementType type = is_cast ? *cast : tensor.type;
  return {key,
          tensor.key,
          {type, tensor.is_object, Extents(tensor.shape)},
          tensor.bytes / size_of(tensor.type) * size_of(type)};
}

}  // namespace

TargetContents select(const CheckpointInfo& source, const ConvertOptions& options) {
  const bool is_for_hf = options.to == CheckpointFormat::hf;
  TargetContents selection;
  KeyRules rules(options);
  RenamedKeys names;
  for (const TensorInfo& tensor : source.tensors) {
    if (!rules.selects(tensor.key)) continue;
    const std::string key = rules.renamed(tensor.key);
    if (is_for_hf && (tensor.is_object || tensor.type == ElementType::c128)) {
      selection.left_out[tensor.key] = tensor.is_object ? "safetensors cannot hold objects"
                                                        : "safetensors has no complex double";
      continue;
    }
    selection.entries.push_back(
        entry_for(tensor, names.reserve(key, tensor.key), rules.cast_for(tensor.key)));
    selection.bytes += selection.entries.back().bytes;
  }
  for (const auto& [key, value] : source.common) {
    if (rules.selects(key)) selection.values.common[names.reserve(rules.renamed(key), key)] = value;
  }
  RenamedKeys setting_names;
  for (const auto& [key, value] : source.settings) {
    if (!rules.selects(key)) continue;
    if (!can_be_key(key) || !is_utf8(value) ||
        (is_for_hf && is_reserved_metadata(rules.renamed(key)))) {
      selection.left_out[key] = "the target cannot have a setting of this name and value";
      continue;
    }
    selection.values.settings[setting_names.reserve(rules.renamed(key), key)] = value;
  }
  for (const auto& [key, reason] : source.left_out) {
    if (rules.selects(key)) selection.left_out.emplace(key, reason);
  }
  rules.require_all_used();
  if (selection.entries.empty() && !selection.left_out.empty()) {
    const auto& [key, reason] = *selection.left_out.begin();
    bad_input("there is no tensor to convert, and '{}' is left out: {}; save a state_dict()", key,
              reason);
  }
  std::ranges::sort(selection.entries, {}, &TargetTensor::key);
  return selection;
}

}  // namespace weft::detail
