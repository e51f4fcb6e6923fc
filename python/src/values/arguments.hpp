#pragma once

#include <fmt/core.h>
#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <initializer_list>
#include <string>

#include "weft/core/error.hpp"

namespace nb = nanobind;

// Python's values as options. All of it needs the GIL.
namespace weft::python {

template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(Error::Kind::input, fmt::format(format, std::forward<Args>(args)...));
}

template <class T>
using Choices = std::initializer_list<std::pair<std::string_view, T>>;

template <class T>
T choose(std::string_view name, std::string_view given, Choices<T> choices) {
  std::string known;
  for (const auto& [word, value] : choices) {
    if (word == given) return value;
    known += fmt::format("{}'{}'", known.empty() ? "" : ", ", word);
  }
  refuse("{} is '{}'; use one of {}", name, given, known);
}

/// Keyword arguments, or the fields of a dataclass.
class Options {
 public:
  explicit Options(nb::dict values) : values_(std::move(values)) {}

  template <class T>
  void read(const char* name, T& field) const {
    if (nb::try_cast(values_[name], field)) return;
    refuse("{} cannot be {:.200}; give it the type in the signature, and a value in its range",
           name, nb::repr(values_[name]).c_str());
  }

  template <class T>
  void read(const char* name, T& field, Choices<T> choices) const {
    field = choose(name, get<std::string>(name), choices);
  }

  template <class T>
  [[nodiscard]] T get(const char* name) const {
    T value{};
    read(name, value);
    return value;
  }

 private:
  nb::dict values_;
};

/// A message may quote a path or a file that is not UTF-8.
inline nb::str to_text(const std::string& bytes) {
  return nb::steal<nb::str>(
      PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), "backslashreplace"));
}

}  // namespace weft::python
