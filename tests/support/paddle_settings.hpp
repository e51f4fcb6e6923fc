#pragma once

namespace weft::test {

/// The values that PaddleNLP checks its own parser with.
inline constexpr const char* paddle_settings = R"({
  "default": {"proto": "ll", "n_channels": 1},
  "tp": {"proto": "ll,ll128"},
  "pp": {"ll_buffsize": 131072, "ll128_buffsize": 134217728, "simple_buffsize": 134217728}
})";

}  // namespace weft::test
