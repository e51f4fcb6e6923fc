#include "support/checks.hpp"

namespace weft::test {

::testing::AssertionResult mentions(std::string_view text, Phrases phrases) {
  for (const std::string_view phrase : phrases) {
    if (text.find(phrase) == std::string_view::npos) {
      return ::testing::AssertionFailure() << "no \"" << phrase << "\" in: " << text;
    }
  }
  return ::testing::AssertionSuccess();
}

::testing::AssertionResult fails_with(Kind kind, Phrases phrases,
                                      const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    if (error.kind() == kind) return mentions(error.what(), phrases);
    return ::testing::AssertionFailure()
           << "an Error of kind " << static_cast<int>(error.kind()) << ": " << error.what();
  }
  return ::testing::AssertionFailure() << "nothing was thrown";
}

}  // namespace weft::test
