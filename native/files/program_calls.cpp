// Intercepts the C library's calls that start a program, so that the program keeps the guard
// whatever environment it is given.
#include <alloca.h>
#include <limits.h>
#include <sys/types.h>

#include <cerrno>
#include <cstdio>
#include <cstring>

#include "guard.h"
#include "intercept.h"

extern char** environ;

using namespace kl::files;

namespace {

using Words = char* const*;

// LD_PRELOAD ends a path at a space, so the library is found by its name through LD_LIBRARY_PATH.
char library_folder[PATH_MAX];
const char* library_name = "";

const char* value_of(Words environment, const char* name) {
  const size_t length = std::strlen(name);
  for (; environment && *environment; environment++) {
    if (!std::strncmp(*environment, name, length) && (*environment)[length] == '=') {
      return *environment + length + 1;
    }
  }
  return "";
}

// Calls `start` with an environment in which the guard is loaded and set as it is here.
template <class Start>
int start_guarded(Words given, Start start) {
  if (!*settings()) return start(given);
  size_t count = 0;
  while (given && given[count]) count++;
  auto** const environment = static_cast<char**>(alloca((count + 4) * sizeof(char*)));
  const char* const wanted[][2] = {
      {kVariable, settings()}, {"LD_PRELOAD", library_name}, {"LD_LIBRARY_PATH", library_folder}};
  size_t used = 0;
  for (const auto& [name, value] : wanted) {
    const char* const old = name == kVariable ? "" : value_of(given, name);
    const char* const added = std::strstr(old, value) ? "" : value;
    const size_t size = std::strlen(name) + std::strlen(old) + std::strlen(added) + 3;
    environment[used] = static_cast<char*>(alloca(size));
    std::snprintf(environment[used++], size, "%s=%s%s%s", name, old, *old && *added ? ":" : "",
                  added);
  }
  for (size_t i = 0; i < count; i++) {
    bool is_replaced = false;
    for (const auto& [name, value] : wanted) {
      const size_t length = std::strlen(name);
      is_replaced |= !std::strncmp(given[i], name, length) && given[i][length] == '=';
    }
    if (!is_replaced) environment[used++] = given[i];
  }
  environment[used] = nullptr;
  return start(environment);
}

}  // namespace

KL_INTERCEPT(int, execve, (const char* program, Words words, Words given)) {
  if (!may_start(program)) return -1;
  return start_guarded(given, [&](Words own) { return execve_original()(program, words, own); });
}

KL_INTERCEPT(int, execvpe, (const char* program, Words words, Words given)) {
  if (!may_start(program)) return -1;
  return start_guarded(given, [&](Words own) { return execvpe_original()(program, words, own); });
}

KL_INTERCEPT(int, execv, (const char* program, Words words)) {
  return *settings() ? kl_execve(program, words, environ) : execv_original()(program, words);
}

KL_INTERCEPT(int, execvp, (const char* program, Words words)) {
  return *settings() ? kl_execvpe(program, words, environ) : execvp_original()(program, words);
}

#define SPAWN(name)                                                                           \
  KL_INTERCEPT(int, name,                                                                     \
               (pid_t * child, const char* program, const void* actions, const void* options, \
                Words words, Words given)) {                                                  \
    if (!may_start(program)) return EROFS;                                                    \
    return start_guarded(given, [&](Words own) {                                              \
      return name##_original()(child, program, actions, options, words, own);                 \
    });                                                                                       \
  }

SPAWN(posix_spawn)
SPAWN(posix_spawnp)

// Looking a symbol up is not safe in the child of a `vfork`, so it is done beforehand.
__attribute__((constructor)) static void prepare_for_exec() {
  execve_original(), execvpe_original(), execv_original(), execvp_original();
  Dl_info own{};
  dladdr(library_folder, &own);
  std::snprintf(library_folder, sizeof library_folder, "%s", own.dli_fname ? own.dli_fname : "");
  if (char* const slash = std::strrchr(library_folder, '/')) {
    *slash = 0;
    library_name = slash + 1;
  }
}
