// Notes the files that a process reads, and can refuse to let it change the user's files.
//
// KERNEL_LENS_FILES turns it on, for a process and all that it starts. Its first line is the path
// of a log. Each further line is a letter and a path's beginning, of which the longest that fits
// counts:
//   c  a cache, where anything goes
//   p  a project, where nothing may be made
//   o  outside the projects again
//   t  the folder in which temporary files may be made, even in a project
// With any `p`, no file that was there before may be changed or deleted, outside the caches.
//
// The log's records end in a zero byte. Each is a letter, a detail, a tab and a path:
//   r  was read, and the detail is its stamp
//   m  was made
//   w  was changed
//   x  was refused, and the detail says what was tried
//
// Nothing here allocates on the way to an `exec`, which may be in the child of a `vfork`.
#pragma once

#include <fcntl.h>

namespace kl::files {

constexpr char kVariable[] = "KERNEL_LENS_FILES";

// A file's name as the `*at` system calls take it.
struct Name {
  int folder;
  const char* path;
};

// The value of KERNEL_LENS_FILES, which is empty while the guard is off.
const char* settings();
void set_settings(const char* text);

// Each `may_` leaves errno as it was, or refuses with EROFS.
bool may_open(Name name, int flags);
// `is_temporary` is for a unique name that was generated for a temporary file.
bool may_make(Name name, bool is_temporary = false);
bool may_change(Name name, const char* verb, bool follows_link);
bool may_replace(Name name);
// Refuses a statically linked program while files are protected, since it cannot be watched.
bool may_start(const char* program);

void note_made(const char* path);

}  // namespace kl::files
