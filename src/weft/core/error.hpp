#pragma once

#include <stdexcept>
#include <string>

namespace weft {

/// The one exception type that Weft throws. Its text names the value at fault and the remedy.
class Error : public std::runtime_error {
 public:
  enum class Kind {
    input,     ///< A bad argument, option or input file.
    io,        ///< The file system or the network failed.
    damaged,   ///< Stored data is missing, truncated or fails its checksum.
    numeric,   ///< A value is not finite, or too large to compute with.
    stopped,   ///< A stop was requested before the work was done.
    internal,  ///< Anything else: exhausted memory, a foreign exception, a bug.
  };

  Error(Kind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  [[nodiscard]] Kind kind() const noexcept { return kind_; }

 private:
  Kind kind_;
};

}  // namespace weft
