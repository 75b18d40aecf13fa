#pragma once

#include <map>
#include <string>

namespace kl {

// Makes one loaded library call other functions in place of those that it imports by these names.
// The rest of the process is not affected, whichever order its libraries were loaded in.
void redirect_imports(void* library, const std::map<std::string, void*>& replacements);

}  // namespace kl
