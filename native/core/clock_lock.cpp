#include "clock_lock.h"

#include <dlfcn.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "error.h"

namespace kl {
namespace {

constexpr char kFailed[] = "KL_CLOCK_NOT_LOCKED";

std::string guard_path() {
  Dl_info own{};
  dladdr(kFailed, &own);
  const std::string library = own.dli_fname ? own.dli_fname : "";
  return library.substr(0, library.rfind('/') + 1) + "kernel_lens_guard";
}

Error refusal(int status) {
  switch (status) {
    case nvml::kNoPermission:
      return Error("KL_CLOCK_DENIED", "");
    case nvml::kInvalidArgument:
      return Error(kFailed, "the GPU has no such clock");
    case nvml::kNotSupported:
      return Error(kFailed, "this GPU or its driver cannot do that");
    case kNoMarker:
      return Error(kFailed, "/dev/shm cannot be written");
    default:
      return Error(kFailed, "NVML reported the error " + std::to_string(status));
  }
}

}  // namespace

void restore_abandoned_clock(const std::string& uuid) {
  const std::string path = clock_marker_path(uuid);
  struct stat marker;
  // Only our own marker counts, so that another user cannot make us undo an administrator's lock.
  if (lstat(path.c_str(), &marker) != 0 || marker.st_uid != geteuid()) return;
  if (Nvml(uuid.c_str()).unlock_clock() == nvml::kSuccess) unlink(path.c_str());
}

ClockLock::ClockLock(const std::string& uuid, unsigned mhz, int gpu_lock) : uuid_(uuid) {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
    throw Error(kFailed, std::strerror(errno));
  }
  socket_ = ends[0];
  std::string words[] = {guard_path(), uuid, std::to_string(mhz)};
  char* const arguments[] = {words[0].data(), words[1].data(), words[2].data(), nullptr};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
  // The guard inherits the GPU's lock, so other benchmarks wait until the clock is restored.
  posix_spawn_file_actions_adddup2(&actions, gpu_lock, STDOUT_FILENO);
  const int error = posix_spawn(&guard_, arguments[0], &actions, nullptr, arguments, environ);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  if (error) guard_ = 0;

  int status = 0;
  ssize_t count = 0;
  while (!error && (count = recv(socket_, &status, sizeof status, MSG_WAITALL)) < 0 &&
         errno == EINTR) {
  }
  if (count == sizeof status && status == nvml::kSuccess) return;
  end();
  if (error) throw Error(kFailed, words[0] + " cannot be started: " + std::strerror(error));
  throw count == sizeof status ? refusal(status) : Error(kFailed, "its guard ended unexpectedly");
}

void ClockLock::end() {
  // Closing is not enough, since a process that the user's code has forked holds the socket too.
  shutdown(socket_, SHUT_RDWR);
  close(socket_);
  while (guard_ && waitpid(guard_, nullptr, 0) < 0 && errno == EINTR) {
  }
  restore_abandoned_clock(uuid_);
}

}  // namespace kl
