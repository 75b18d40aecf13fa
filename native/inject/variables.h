#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace kl::inject {

// The variables by symbol, each with its initial contents unless they are large.
using Variables = std::map<std::string, std::optional<std::string>>;

// The `__device__` and `__constant__` variables of a cubin, if it defines the kernel.
// The driver has no call that lists them.
std::optional<Variables> variables_in(std::string_view cubin, const std::string& qualified_name);

}  // namespace kl::inject
