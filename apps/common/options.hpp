#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "common/command.hpp"

namespace weft::app {

/// The options of one subcommand. Each stores its value in a variable, whose value beforehand is
/// the default. All have --help and --config FILE, and the command line overrides that file.
class Options {
 public:
  /// `usage` follows "weft COMMAND" in the help.
  Options(std::string command, std::string usage, std::string summary);

  void flag(std::string name, bool& value, std::string help);
  void integer(std::string name, std::int64_t& value, std::int64_t min, std::int64_t max,
               const std::string& help);
  /// A size such as 4096, 64K or 16MiB, in powers of 1024; or 5GB, in powers of 1000.
  void bytes(std::string name, std::int64_t& value, std::int64_t min, std::int64_t max,
             const std::string& help);
  void number(std::string name, double& value, double min, double max, const std::string& help);
  void text(std::string name, std::string placeholder, std::string& value, const std::string& help);
  void required_text(std::string name, std::string placeholder, std::string& value,
                     std::string help);

  /// For any other kind of value. `store` throws an Error if it is not valid.
  void custom(std::string name, std::string placeholder,
              std::function<void(const std::string&)> store, std::string help);

  /// Where the arguments that are not options go. Without this, there may be none.
  void operands(Arguments& values) { operands_ = &values; }

  /// Stores the values; or prints the help and returns false. Collective.
  [[nodiscard]] bool parse(const Communicator& ranks, const Arguments& arguments);

  /// Whether the option was on the command line or in the file.
  [[nodiscard]] bool was_given(const std::string& name) const;

 private:
  struct Option {
    std::string name;
    std::string placeholder;  // empty for a flag
    std::string help;
    std::function<void(const std::string&)> store;
    bool is_required = false;
    bool was_given = false;
  };

  void store_command_line(const Arguments& arguments);
  void store_config(const std::string& text);
  [[nodiscard]] std::string help_text() const;

  std::string command_;
  std::string usage_;
  std::string summary_;
  std::vector<Option> options_;
  Arguments* operands_ = nullptr;
  std::string config_path_;
  bool wants_help_ = false;
};

}  // namespace weft::app
