#include "common/options.hpp"

#include <algorithm>
#include <boost/program_options/errors.hpp>
#include <boost/program_options/options_description.hpp>
#include <boost/program_options/parsers.hpp>
#include <charconv>
#include <map>
#include <sstream>

#include "common/config_file.hpp"
#include "weft/core/files.hpp"

namespace weft::app {
namespace {

namespace po = boost::program_options;

constexpr std::int64_t max_config_bytes = 1 << 20;

template <class Number>
Number parse_number(const std::string& text, Number min, Number max, const char* kind) {
  Number value{};
  const char* const begin = text.data() + (text.starts_with('+') ? 1 : 0);
  const auto [end, error] = std::from_chars(begin, text.data() + text.size(), value);
  const bool is_in_range = value >= min && value <= max;  // false for NaN
  if (error != std::errc() || end != text.data() + text.size() || !is_in_range) {
    bad_input("'{}' is not valid; give {} from {} to {}", text, kind, min, max);
  }
  return value;
}

std::int64_t parse_bytes(const std::string& text, std::int64_t min, std::int64_t max) {
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  std::string unit = lower_case({end, text.data() + text.size()});
  std::erase(unit, ' ');
  const std::size_t power = unit.empty() ? 0 : std::string_view("kmgt").find(unit.front()) + 1;
  unit.erase(0, power > 0 ? 1 : 0);
  std::int64_t scale = 1;
  for (std::size_t step = 0; step < power; ++step) scale *= unit == "b" ? 1000 : 1024;
  const bool is_unit = unit.empty() || unit == "b" || (power > 0 && unit == "ib");
  if (error != std::errc() || !is_unit || value < 0 || value > max / scale || value * scale < min) {
    bad_input("'{}' is not valid; give a size such as 4096, 64K or 2G, from {} to {} bytes", text,
              min, max);
  }
  return value * scale;
}

bool parse_switch(const std::string& text) {
  const std::string word = lower_case(text);
  if (word == "true" || word == "yes" || word == "on" || word == "1") return true;
  if (word == "false" || word == "no" || word == "off" || word == "0") return false;
  bad_input("'{}' is not valid; give true or false", text);
}

template <class Option>
void store_in(Option& option, const std::string& value, const std::string& origin) {
  try {
    if (value.empty()) bad_input("the value is empty; give one, or leave the option out");
    if (value == "~" || value.starts_with("~/"))
      bad_input("no shell has expanded the '~' of '{}'; give the full path", value);
    option.store(value);
    option.was_given = true;
  } catch (const Error& error) {
    bad_input("{}: {}", origin, error.what());
  }
}

template <class Option>
void describe_to_boost(const std::vector<Option>& options, po::options_description& description) {
  for (const Option& option : options) {
    const std::string name = option.name == "help" ? "help,h" : option.name;
    if (option.placeholder.empty()) {
      description.add_options()(name.c_str(), option.help.c_str());
    } else {
      description.add_options()(name.c_str(),
                                po::value<std::string>()->value_name(option.placeholder),
                                option.help.c_str());
    }
  }
}

}  // namespace

Options::Options(std::string command, std::string usage, std::string summary)
    : command_(std::move(command)), usage_(std::move(usage)), summary_(std::move(summary)) {}

void Options::flag(std::string name, bool& value, std::string help) {
  custom(
      std::move(name), "", [&value](const std::string& text) { value = parse_switch(text); },
      std::move(help));
}

void Options::integer(std::string name, std::int64_t& value, std::int64_t min, std::int64_t max,
                      const std::string& help) {
  // A default outside the range stands for a rule that the help explains.
  custom(
      std::move(name), "N",
      [&value, min, max](const std::string& text) {
        value = parse_number(text, min, max, "a whole number");
      },
      value < min ? help : fmt::format("{} (default {})", help, value));
}

void Options::bytes(std::string name, std::int64_t& value, std::int64_t min, std::int64_t max,
                    const std::string& help) {
  custom(
      std::move(name), "SIZE",
      [&value, min, max](const std::string& text) { value = parse_bytes(text, min, max); },
      fmt::format("{} (default {})", help, value));
}

void Options::number(std::string name, double& value, double min, double max,
                     const std::string& help) {
  custom(
      std::move(name), "X",
      [&value, min, max](const std::string& text) {
        value = parse_number(text, min, max, "a number, with a point for decimals,");
      },
      fmt::format("{} (default {})", help, value));
}

void Options::text(std::string name, std::string placeholder, std::string& value,
                   const std::string& help) {
  custom(
      std::move(name), std::move(placeholder), [&value](const std::string& text) { value = text; },
      value.empty() ? help : fmt::format("{} (default {})", help, value));
}

void Options::required_text(std::string name, std::string placeholder, std::string& value,
                            std::string help) {
  text(std::move(name), std::move(placeholder), value, std::move(help) + " (required)");
  options_.back().is_required = true;
}

void Options::custom(std::string name, std::string placeholder,
                     std::function<void(const std::string&)> store, std::string help) {
  options_.push_back({std::move(name), std::move(placeholder), std::move(help), std::move(store)});
}

bool Options::parse(const Communicator& ranks, const Arguments& arguments) {
  text("config", "FILE", config_path_,
       "read options from lines of the form 'name = value'; --name=false turns off a switch that "
       "it sets");
  flag("help", wants_help_, "show this help");
  ranks.together([&] { store_command_line(arguments); });
  if (wants_help_) {
    print_result(ranks, help_text());
    return false;
  }

  std::string config;
  ranks.on_first_rank([&] {
    if (!config_path_.empty()) config = read_text(config_path_, max_config_bytes);
  });
  config = ranks.broadcast(std::move(config));
  ranks.together([&] {
    store_config(config);
    for (const Option& option : options_) {
      if (!option.is_required || option.was_given) continue;
      bad_input("--{} {} is required; see 'weft {} --help'", option.name, option.placeholder,
                command_);
    }
  });
  return true;
}

bool Options::was_given(const std::string& name) const {
  const auto option = std::ranges::find(options_, name, &Option::name);
  return option != options_.end() && option->was_given;
}

void Options::store_command_line(const Arguments& arguments) {
  po::options_description description;
  describe_to_boost(options_, description);
  // An abbreviation that works today would break with the next option that is added.
  constexpr int style =
      po::command_line_style::default_style & ~po::command_line_style::allow_guessing;
  std::map<std::string, std::string> flag_values;
  // Boost takes a flag only by itself. Here it may also be --name=VALUE or --no-name.
  const auto parse_flag = [&](Arguments& rest) -> std::vector<po::option> {
    for (const Option& option : options_) {
      const std::string with_value = "--" + option.name + '=';
      const bool is_negated = rest.front() == "--no-" + option.name;
      if (!option.placeholder.empty() || !(is_negated || rest.front().starts_with(with_value)))
        continue;
      flag_values[option.name] = is_negated ? "false" : rest.front().substr(with_value.size());
      rest.erase(rest.begin());
      return {po::option(option.name, {})};
    }
    return {};
  };
  std::vector<po::option> parsed;
  try {
    parsed = po::command_line_parser(arguments)
                 .options(description)
                 .style(style)
                 .extra_style_parser(parse_flag)
                 .run()
                 .options;
  } catch (const po::error& error) {
    bad_input("{}; see 'weft {} --help'", error.what(), command_);
  }

  for (const po::option& given : parsed) {
    const std::string value = given.value.empty()
                                  ? flag_values.emplace(given.string_key, "true").first->second
                                  : given.value.front();
    const auto option = std::ranges::find(options_, given.string_key, &Option::name);
    if (option == options_.end()) {
      if (operands_ == nullptr) {
        bad_input("unexpected argument '{}'; see 'weft {} --help'", value, command_);
      }
      operands_->push_back(value);
    } else if (option->was_given) {
      bad_input("--{} is given twice; keep one", option->name);
    } else if (value.starts_with("--")) {
      bad_input("--{} needs a value before '{}'", option->name, value);
    } else {
      store_in(*option, value, "--" + option->name);
    }
  }
}

void Options::store_config(const std::string& text) {
  for (const ConfigEntry& entry : parse_config(text, config_path_)) {
    const std::string place = fmt::format("'{}', line {}", config_path_, entry.line);
    const auto option = std::ranges::find(options_, entry.name, &Option::name);
    if (option == options_.end() || entry.name == "config" || entry.name == "help") {
      bad_input("{}: '{}' cannot be set here; see 'weft {} --help' for the names", place,
                entry.name, command_);
    }
    if (!option->was_given) store_in(*option, entry.value, place + ": " + entry.name);
  }
}

std::string Options::help_text() const {
  constexpr unsigned columns = 100;
  po::options_description description("Options", columns);
  describe_to_boost(options_, description);
  std::ostringstream text;
  text << "Usage: weft " << command_ << ' ' << usage_ << "\n\n"
       << summary_ << "\n\n"
       << description;
  return text.str();
}

}  // namespace weft::app
