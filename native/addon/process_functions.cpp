// What a worker needs from the operating system and Node does not offer.
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <thread>

#include "addon.h"

namespace kl::addon {
namespace {

[[noreturn]] void throw_errno(Napi::Env env, const char* call) {
  throw Napi::Error::New(env, std::string(call) + ": " + std::strerror(errno));
}

// Returns a new descriptor for standard output, and sends descriptor 1 to standard error, so that
// a kernel's printf reaches the log and not the protocol.
Napi::Value take_standard_output(const Napi::CallbackInfo& call) {
  const int taken = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
  if (taken < 0 || dup2(STDERR_FILENO, STDOUT_FILENO) < 0) throw_errno(call.Env(), "dup");
  return Napi::Number::New(call.Env(), taken);
}

void flush_standard_output(const Napi::CallbackInfo&) { std::fflush(stdout); }

// This uses a thread, because the main one may be waiting on a kernel that never ends.
void exit_when_input_closes(const Napi::CallbackInfo&) {
  std::thread([] {
    pollfd input{STDIN_FILENO, POLLRDHUP, 0};
    while (poll(&input, 1, -1) < 0 && errno == EINTR) continue;
    _exit(0);
  }).detach();
}

}  // namespace

void define_process_functions(Napi::Object exports) {
  define(exports, "takeStandardOutput", take_standard_output);
  define(exports, "flushStandardOutput", flush_standard_output);
  define(exports, "exitWhenInputCloses", exit_when_input_closes);
}

}  // namespace kl::addon
