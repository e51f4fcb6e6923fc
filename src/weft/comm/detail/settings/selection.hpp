#pragma once

#include <array>
#include <bitset>
#include <string>
#include <string_view>
#include <vector>

namespace weft::detail {

/// A value of NCCL_PROTO or NCCL_ALGO: which protocols or algorithms each collective may use.
class Selection {
 public:
  enum class Of { protocols, algorithms };
  enum Protocol : std::size_t { ll, ll128, simple };

  /// Reads `[collective:][^]name,name;...`, or throws. Empty text allows everything.
  Selection(Of what, std::string_view text);

  /// Without the blanks and empty entries that NCCL would refuse.
  [[nodiscard]] const std::string& text() const { return text_; }

  [[nodiscard]] bool allows(std::size_t collective, std::size_t name) const {
    return allowed_.at(collective).test(name);
  }
  [[nodiscard]] bool allows_anywhere(std::size_t name) const;

  /// Whether it turns LL128 on outright, which skips NCCL's check that the hardware can run it.
  [[nodiscard]] bool forces_ll128() const { return forces_ll128_; }

 private:
  std::string text_;
  std::array<std::bitset<8>, 5> allowed_;
  bool forces_ll128_ = false;
};

/// Throws if a collective is left with no algorithm. Returns those that are left only with
/// algorithms that need special hardware.
std::vector<std::string> check_coverage(const Selection& protocols, const Selection& algorithms);

}  // namespace weft::detail
