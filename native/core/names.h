#pragma once

#include <string>

namespace kl {

// Returns the symbol itself if it is not a mangled C++ name.
std::string demangled(const char* symbol);

// `a::k` of `void a::(anonymous namespace)::k<int>(int*)`.
std::string qualified_name_in(const std::string& signature);

}  // namespace kl
