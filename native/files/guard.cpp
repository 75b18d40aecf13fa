#include "guard.h"

#include <elf.h>
#include <limits.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>

namespace kl::files {
namespace {

using Text = std::string_view;

char current_settings[8 * PATH_MAX];

struct Path {
  char text[PATH_MAX];
  operator Text() const { return text; }
};

class KeptErrno {
 public:
  ~KeptErrno() { errno = value_; }
  bool refuse() { return value_ = EROFS, false; }

 private:
  int value_ = errno;
};

// Opens with a system call, since `open` would be intercepted by this library again.
int open_directly(const char* path, int flags) {
  return int(syscall(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC));
}

bool starts_with(Text text, Text start) { return text.compare(0, start.size(), start) == 0; }

bool is_within(Text path, Text folder) {
  return starts_with(path, folder) && (path.size() == folder.size() || path[folder.size()] == '/');
}

// Calls `visit` with the letter and the path of each rule.
template <class Visit>
void for_each_rule(Visit visit) {
  for (const char* line = current_settings; (line = std::strchr(line, '\n')) && *++line;) {
    visit(*line, Text(line + 1, std::strcspn(line + 1, "\n")));
  }
}

bool is_protecting() { return std::strstr(current_settings, "\np") != nullptr; }

char zone_of(Text path) {
  char zone = 'o';
  size_t longest = 0;
  for_each_rule([&](char letter, Text start) {
    const bool is_folder = start.size() == path.size() + 1 && start.back() == '/';
    const bool fits = starts_with(path, start) || (is_folder && starts_with(start, path));
    if (letter == 't' || !fits || start.size() < longest) return;
    zone = letter;
    longest = start.size();
  });
  return zone;
}

bool is_system_state(Text path) {
  const bool is_device = is_within(path, "/dev") && !is_within(path, "/dev/shm");
  return (is_device || is_within(path, "/proc") || is_within(path, "/sys")) &&
         path.find("..") == Text::npos;
}

int open_log(int flags) {
  Path log{};
  Text(current_settings, std::strcspn(current_settings, "\n")).copy(log.text, PATH_MAX - 1);
  return open_directly(log.text, flags);
}

void note(char letter, const char* detail, const char* path) {
  char record[PATH_MAX + 100];
  const int length = std::snprintf(record, sizeof record, "%c%s\t%s", letter, detail, path);
  const int log = length < int(sizeof record) ? open_log(O_WRONLY | O_APPEND) : -1;
  if (log < 0) return;
  [[maybe_unused]] const ssize_t written = write(log, record, length + 1);
  close(log);
}

// Whether the log says that the program made this path, or a folder that holds it.
bool is_made(Text path) {
  const int log = open_log(O_RDONLY);
  char chunk[2 * PATH_MAX];
  bool is_found = false;
  for (off_t at = 0; log >= 0 && !is_found;) {
    const ssize_t count = pread(log, chunk, sizeof chunk, at);
    Text rest(chunk, count > 0 ? count : 0);
    if (rest.find('\0') == Text::npos) break;
    for (size_t end; (end = rest.find('\0')) != Text::npos; rest.remove_prefix(end + 1)) {
      is_found |= rest[0] == 'm' && is_within(path, rest.substr(2, end - 2));
      at += end + 1;
    }
  }
  if (log >= 0) close(log);
  return is_found;
}

bool make_absolute(Name name, Path& absolute) {
  if (!name.path || !*name.path) return false;
  Path base{};
  if (*name.path != '/' && name.folder == AT_FDCWD) {
    if (!getcwd(base.text, PATH_MAX)) return false;
  } else if (*name.path != '/') {
    char link[40];
    std::snprintf(link, sizeof link, "/proc/self/fd/%d", name.folder);
    if (readlink(link, base.text, PATH_MAX - 1) < 0) return false;
  }
  const char* separator = *base.text ? "/" : "";
  return std::snprintf(absolute.text, PATH_MAX, "%s%s%s", base.text, separator, name.path) <
         PATH_MAX;
}

// The entry that a name leads to, without links. False if there is nothing to decide: the guard is
// off, the name is a device's, or its folder is missing so that the call fails by itself.
bool locate(Name name, bool follows_link, Path& real) {
  Path absolute;
  if (!*current_settings || !make_absolute(name, absolute) || is_system_state(absolute))
    return false;
  if (follows_link && realpath(absolute.text, real.text)) return !is_system_state(real);
  const size_t end = Text(absolute).find_last_not_of('/');
  if (end == Text::npos) return false;
  absolute.text[end + 1] = 0;
  char* const leaf = std::strrchr(absolute.text, '/') + 1;
  leaf[-1] = 0;
  if (!realpath(*absolute.text ? absolute.text : "/", real.text)) return false;
  const size_t length = Text(real) == "/" ? 0 : std::strlen(real.text);
  return size_t(std::snprintf(real.text + length, PATH_MAX - length, "/%s", leaf)) <
         PATH_MAX - length;
}

bool refuse(KeptErrno& kept, const char* verb, const char* path) {
  // Python works without its bytecode files, and `git status` without refreshing its index. These
  // refusals are not logged, since the program goes on as it would have.
  const bool is_optional = std::strstr(path, "/__pycache__") ||
                           (std::strstr(path, "/.git/") && std::strstr(path, "/index.lock"));
  if (!is_optional) note('x', verb, path);
  return kept.refuse();
}

bool may_make_at(KeptErrno& kept, const Path& real, bool is_temporary) {
  const Text path = real;
  const char zone = zone_of(path);
  if (zone == 'c') return true;
  bool is_excused = false, leads_to_cache = false;
  for_each_rule([&](char letter, Text start) {
    is_excused |= letter == 't' && is_temporary && path.substr(0, path.rfind('/')) == start;
    leads_to_cache |= letter == 'c' && is_within(start, path);
  });
  if (leads_to_cache) return true;
  if (zone == 'p' && !is_excused && !is_made(path)) return refuse(kept, "create", real.text);
  note('m', "", real.text);
  return true;
}

bool may_change_at(KeptErrno& kept, const Path& real, const char* verb) {
  if (zone_of(real) == 'c') return true;
  if (is_protecting()) return is_made(real) || refuse(kept, verb, real.text);
  note('w', "", real.text);
  return true;
}

void note_read(Name name) {
  Path path;
  if (!make_absolute(name, path) || is_system_state(path) || zone_of(path) == 'c') return;
  // Importing PyTorch reads thousands of these, and none is the user's.
  if (std::strstr(path.text, "/site-packages/") || std::strstr(path.text, "/__pycache__/")) return;
  struct stat file;
  char stamp[80] = "absent";
  if (stat(path.text, &file) == 0) {
    if (!S_ISREG(file.st_mode)) return;
    const long long changed_ns = file.st_ctim.tv_sec * 1'000'000'000ll + file.st_ctim.tv_nsec;
    std::snprintf(stamp, sizeof stamp, "%lld %lld %llu", static_cast<long long>(file.st_size),
                  changed_ns, static_cast<unsigned long long>(file.st_ino));
  }
  note('r', stamp, path.text);
}

bool is_statically_linked(const char* program) {
  const int file = open_directly(program, O_RDONLY | O_NONBLOCK);
  if (file < 0) return false;
  Elf64_Ehdr header;
  bool is_static = pread(file, &header, sizeof header, 0) == sizeof header &&
                   std::memcmp(header.e_ident, ELFMAG, SELFMAG) == 0;
  Elf64_Phdr segment;
  for (int i = 0; is_static && i < header.e_phnum; i++) {
    const off_t at = header.e_phoff + i * sizeof segment;
    is_static = pread(file, &segment, sizeof segment, at) < 0 || segment.p_type != PT_INTERP;
  }
  close(file);
  return is_static;
}

__attribute__((constructor)) void read_settings() {
  if (const char* given = std::getenv(kVariable)) set_settings(given);
}

}  // namespace

const char* settings() { return current_settings; }

void set_settings(const char* text) {
  std::snprintf(current_settings, sizeof current_settings, "%s", text);
}

bool may_open(Name name, int flags) {
  if (!*current_settings) return true;
  KeptErrno kept;
  if ((flags & O_ACCMODE) != O_WRONLY && !(flags & (O_TRUNC | O_DIRECTORY | O_PATH | O_EXCL))) {
    note_read(name);
  }
  const bool writes = (flags & O_ACCMODE) != O_RDONLY || (flags & O_TRUNC);
  Path real;
  if (!(writes || (flags & O_CREAT)) || !locate(name, !(flags & O_NOFOLLOW), real)) return true;
  struct stat file;
  if (lstat(real.text, &file) != 0)
    return !(flags & O_CREAT) || may_make_at(kept, real, flags & O_EXCL);
  // Opening a dangling link would create its target.
  const bool holds_data = S_ISREG(file.st_mode) || S_ISLNK(file.st_mode);
  const bool fails = (flags & O_CREAT) && (flags & O_EXCL);
  return !writes || !holds_data || fails || may_change_at(kept, real, "change");
}

bool may_make(Name name, bool is_temporary) {
  KeptErrno kept;
  Path real;
  struct stat file;
  return !locate(name, false, real) || lstat(real.text, &file) == 0 ||
         may_make_at(kept, real, is_temporary);
}

bool may_change(Name name, const char* verb, bool follows_link) {
  KeptErrno kept;
  Path real;
  struct stat file;
  return !locate(name, follows_link, real) || lstat(real.text, &file) != 0 ||
         may_change_at(kept, real, verb);
}

bool may_replace(Name name) { return may_change(name, "replace", false) && may_make(name); }

bool may_start(const char* program) {
  KeptErrno kept;
  // Python and Triton find libraries with `ldconfig -p`.
  return !is_protecting() || std::strstr(program, "/ldconfig") || !is_statically_linked(program) ||
         refuse(kept, "run the statically linked", program);
}

void note_made(const char* path) {
  KeptErrno kept;
  Path real;
  if (locate({AT_FDCWD, path}, false, real) && zone_of(real) != 'c') note('m', "", real.text);
}

}  // namespace kl::files
