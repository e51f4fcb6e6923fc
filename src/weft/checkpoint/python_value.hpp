#pragma once

#include <string>
#include <string_view>

namespace weft {

/// The objects of PyTorch's and Megatron's checkpoints load as what `torch.save` wrote. This gives
/// such bytes as JSON, and executes nothing. docs/converting.md says how Python's types appear.
/// Local. Any other bytes are a `damaged` Error.
std::string python_value_as_json(std::string_view bytes);

}  // namespace weft
