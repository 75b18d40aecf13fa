#pragma once

#include <sys/types.h>

#include <string>

namespace kl {

// Describes the process that started a worker, since users know that process and not the worker:
// its id, its user and its command line.
std::string describe_starter_of(pid_t worker);

}  // namespace kl
