// What the engine asks of a program's processes, in their environment, and where they answer.
#pragma once

#include <cstdlib>
#include <string>

namespace kl::inject {

inline std::string requested(const char* name) {
  const char* value = std::getenv((std::string("KERNEL_LENS_") + name).c_str());
  return value ? value : "";
}

inline double requested_number(const char* name) { return std::atof(requested(name).c_str()); }

inline std::string path_of(const std::string& name) { return requested("FOLDER") + "/" + name; }

}  // namespace kl::inject
