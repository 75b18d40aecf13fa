#include "process_name.h"

#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

namespace kl {
namespace {

std::string folder_of(pid_t process) { return "/proc/" + std::to_string(process); }

std::string read_start(const std::string& path) {
  char text[400];
  FILE* file = std::fopen(path.c_str(), "re");
  const size_t count = file ? std::fread(text, 1, sizeof text, file) : 0;
  if (file) std::fclose(file);
  return std::string(text, count);
}

struct Status {
  char state = 0;
  pid_t parent = 0;
};

Status status_of(pid_t process) {
  const std::string text = read_start(folder_of(process) + "/stat");
  Status status;
  // The state and the parent follow the program's name, which is in parentheses and may hold any
  // character.
  std::sscanf(text.c_str() + text.rfind(')') + 1, " %c %d", &status.state, &status.parent);
  return status;
}

std::string user_of(pid_t process) {
  struct stat folder;
  if (stat(folder_of(process).c_str(), &folder) != 0) return "";
  passwd entry, *found = nullptr;
  char buffer[4096];
  getpwuid_r(folder.st_uid, &entry, buffer, sizeof buffer, &found);
  return " of " + (found ? found->pw_name : "user " + std::to_string(folder.st_uid));
}

std::string command_of(pid_t process) {
  std::string words = read_start(folder_of(process) + "/cmdline");
  if (words.find("--type=extensionHost") != std::string::npos) return "VS Code";
  std::replace(words.begin(), words.end(), '\0', ' ');
  return words.substr(0, words.find_last_not_of(' ') + 1);
}

}  // namespace

std::string describe_starter_of(pid_t worker) {
  // The starter is the parent of the session's leader. That leader is the worker, or a tool such as
  // the sanitizer that runs it.
  const pid_t parent = status_of(getsid(worker)).parent;
  const pid_t starter = parent > 1 ? parent : worker;
  std::string text = "process " + std::to_string(starter) + user_of(starter);
  if (status_of(worker).state == 'T')
    text += ", whose worker " + std::to_string(worker) + " is stopped";
  const std::string command = command_of(starter);
  return command.empty() ? text : text + " (" + command + ")";
}

}  // namespace kl
