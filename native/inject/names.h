#pragma once

#include <string>

namespace kl::inject {

// The symbol itself, if it is not C++'s.
std::string demangled(const char* symbol);

// `a::k` of `void a::(anonymous namespace)::k<int>(int*)`.
std::string qualified_name_in(const std::string& signature);

}  // namespace kl::inject
