// The C library's calls that open, make, change or delete a file.
#include <link.h>
#include <sys/types.h>

#include <cstdarg>
#include <cstdio>
#include <cstring>

#include "guard.h"
#include "intercept.h"

using namespace kl::files;

namespace {

Name here(const char* path) { return {AT_FDCWD, path}; }

int flags_of(const char* mode) {
  const int access = std::strchr(mode, '+') ? O_RDWR : *mode == 'r' ? O_RDONLY : O_WRONLY;
  return access | (*mode == 'r' ? 0 : O_CREAT) | (*mode == 'w' ? O_TRUNC : 0) |
         (std::strchr(mode, 'x') ? O_EXCL : 0);
}

bool may_delete(Name name) { return may_change(name, "delete", false); }
bool may_edit(Name name) { return may_change(name, "change", true); }
bool may_move(Name from, Name to) { return may_change(from, "move", false) && may_replace(to); }
// A link counts as a change, since the file could be changed through its second name.
bool may_link(Name from, Name to) { return may_change(from, "link to", true) && may_make(to); }
// `mkdtemp` and Python's `tempfile` make their folders with this mode.
bool is_private(mode_t mode) { return (mode & 0777) == 0700; }

}  // namespace

// Python sets the guard of its own process with this.
extern "C" __attribute__((visibility("default"))) void kl_watch_files(const char* text) {
  set_settings(text);
}

// How many libraries the process has loaded so far. Asking costs far less than listing them.
extern "C" __attribute__((visibility("default"))) int kl_library_loads() {
  return dl_iterate_phdr([](dl_phdr_info* info, size_t, void*) { return int(info->dlpi_adds); },
                         nullptr);
}

#define CHECKED(name, parameters, arguments, is_allowed) \
  KL_INTERCEPT(int, name, parameters) { return (is_allowed) ? name##_original() arguments : -1; }

// The mode follows the flags only if a file may be made, and passing it on is harmless otherwise.
#define OPEN(name, parameters, arguments, file)                      \
  KL_INTERCEPT(int, name, parameters) {                              \
    va_list rest;                                                    \
    va_start(rest, flags);                                           \
    const mode_t mode = va_arg(rest, mode_t);                        \
    va_end(rest);                                                    \
    return may_open(file, flags) ? name##_original() arguments : -1; \
  }

#define TEMPORARY(name, parameters, arguments)                                         \
  KL_INTERCEPT(int, name, parameters) {                                                \
    const int made = may_make(here(pattern), true) ? name##_original() arguments : -1; \
    if (made >= 0) note_made(pattern);                                                 \
    return made;                                                                       \
  }

// Each of these calls has a 64-bit variant for large files.
#define OPENING_CALLS(large)                                                                       \
  OPEN(open##large, (const char* path, int flags, ...), (path, flags, mode), here(path))           \
  OPEN(openat##large, (int at, const char* path, int flags, ...), (at, path, flags, mode),         \
       (Name{at, path}))                                                                           \
  CHECKED(__open##large##_2, (const char* path, int flags), (path, flags),                         \
          may_open(here(path), flags))                                                             \
  CHECKED(__openat##large##_2, (int at, const char* path, int flags), (at, path, flags),           \
          may_open({at, path}, flags))                                                             \
  CHECKED(creat##large, (const char* path, mode_t mode), (path, mode),                             \
          may_open(here(path), O_WRONLY | O_CREAT | O_TRUNC))                                      \
  CHECKED(truncate##large, (const char* path, off_t size), (path, size), may_edit(here(path)))     \
  TEMPORARY(mkstemp##large, (char* pattern), (pattern))                                            \
  TEMPORARY(mkstemps##large, (char* pattern, int suffix), (pattern, suffix))                       \
  TEMPORARY(mkostemp##large, (char* pattern, int flags), (pattern, flags))                         \
  TEMPORARY(mkostemps##large, (char* pattern, int suffix, int flags), (pattern, suffix, flags))    \
  KL_INTERCEPT(FILE*, fopen##large, (const char* path, const char* mode)) {                        \
    return may_open(here(path), flags_of(mode)) ? fopen##large##_original()(path, mode) : nullptr; \
  }                                                                                                \
  KL_INTERCEPT(FILE*, freopen##large, (const char* path, const char* mode, FILE* file)) {          \
    if (!may_open(here(path), flags_of(mode))) return nullptr;                                     \
    return freopen##large##_original()(path, mode, file);                                          \
  }

OPENING_CALLS()
OPENING_CALLS(64)

KL_INTERCEPT(char*, mkdtemp, (char* pattern)) {
  char* const made = may_make(here(pattern), true) ? mkdtemp_original()(pattern) : nullptr;
  if (made) note_made(made);
  return made;
}

using Path = const char*;

CHECKED(mkdir, (Path path, mode_t mode), (path, mode), may_make(here(path), is_private(mode)))
CHECKED(mkdirat, (int at, Path path, mode_t mode), (at, path, mode),
        may_make({at, path}, is_private(mode)))
CHECKED(mkfifo, (Path path, mode_t mode), (path, mode), may_make(here(path)))
CHECKED(symlink, (Path target, Path path), (target, path), may_make(here(path)))
CHECKED(symlinkat, (Path target, int at, Path path), (target, at, path), may_make({at, path}))
CHECKED(link, (Path from, Path to), (from, to), may_link(here(from), here(to)))
CHECKED(linkat, (int from_at, Path from, int to_at, Path to, int flags),
        (from_at, from, to_at, to, flags), may_link({from_at, from}, {to_at, to}))

CHECKED(remove, (Path path), (path), may_delete(here(path)))
CHECKED(rmdir, (Path path), (path), may_delete(here(path)))
CHECKED(unlink, (Path path), (path), may_delete(here(path)))
CHECKED(unlinkat, (int at, Path path, int flags), (at, path, flags), may_delete({at, path}))

CHECKED(rename, (Path from, Path to), (from, to), may_move(here(from), here(to)))
CHECKED(renameat, (int from_at, Path from, int to_at, Path to), (from_at, from, to_at, to),
        may_move({from_at, from}, {to_at, to}))
CHECKED(renameat2, (int from_at, Path from, int to_at, Path to, unsigned flags),
        (from_at, from, to_at, to, flags), may_move({from_at, from}, {to_at, to}))

CHECKED(chmod, (Path path, mode_t mode), (path, mode), may_edit(here(path)))
CHECKED(fchmodat, (int at, Path path, mode_t mode, int flags), (at, path, mode, flags),
        may_edit({at, path}))
CHECKED(chown, (Path path, uid_t user, gid_t group), (path, user, group), may_edit(here(path)))
CHECKED(fchownat, (int at, Path path, uid_t user, gid_t group, int flags),
        (at, path, user, group, flags), may_edit({at, path}))
CHECKED(utime, (Path path, const void* times), (path, times), may_edit(here(path)))
CHECKED(utimes, (Path path, const void* times), (path, times), may_edit(here(path)))
CHECKED(utimensat, (int at, Path path, const void* times, int flags), (at, path, times, flags),
        may_edit({at, path}))
