#include "names.h"

#include <cxxabi.h>

#include <cstdlib>
#include <cstring>
#include <memory>
#include <string_view>

namespace kl {

std::string demangled(const char* symbol) {
  // Separate compilation puts a prefix before the symbol of a static kernel.
  const bool is_prefixed = std::string_view(symbol).rfind("__nv_static_", 0) == 0;
  const char* mangled = is_prefixed ? std::strstr(symbol, "__Z") : nullptr;
  mangled = mangled ? mangled + 1 : symbol;
  if (std::strncmp(mangled, "_Z", 2) != 0) return symbol;
  const std::unique_ptr<char, void (*)(void*)> text(
      abi::__cxa_demangle(mangled, nullptr, nullptr, nullptr), std::free);
  return text ? text.get() : symbol;
}

std::string qualified_name_in(const std::string& signature) {
  constexpr std::string_view kUnnamed = "(anonymous namespace)::";
  std::string name = signature;
  for (size_t at; (at = name.find(kUnnamed)) != std::string::npos;) name.erase(at, kUnnamed.size());
  // Brackets are removed from the end, since a template's return type may have brackets and spaces
  // too.
  for (const std::string_view brackets : {"()", "<>"}) {
    for (int depth = 0; !name.empty() && (depth > 0 || name.back() == brackets[1]);) {
      depth += (name.back() == brackets[1]) - (name.back() == brackets[0]);
      name.pop_back();
    }
  }
  return name.substr(name.rfind(' ') + 1);
}

}  // namespace kl
