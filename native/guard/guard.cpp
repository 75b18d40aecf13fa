// kernel_lens_guard UUID MHZ locks a GPU's SM clock, and answers with NVML's status on its standard
// input, a socket. It restores the clock once that is closed, or on any signal that it can catch.
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>

#include "../core/clock_lock.h"

int main(int count, char** arguments) {
  if (count != 3) return 2;
  // Leave the worker's session, because a worker is killed with its whole process group.
  setsid();
  sigset_t blocked, endings;
  sigfillset(&blocked);
  sigprocmask(SIG_BLOCK, &blocked, nullptr);
  sigemptyset(&endings);
  for (const int each : {SIGTERM, SIGINT, SIGHUP, SIGQUIT}) sigaddset(&endings, each);

  const kl::Nvml nvml(arguments[1]);
  const std::string marker = kl::clock_marker_path(arguments[1]);
  const int made = open(marker.c_str(), O_WRONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK, 0600);
  const int status = made < 0 ? kl::kNoMarker : nvml.lock_clock(unsigned(std::atoi(arguments[2])));
  if (made >= 0 && status != kl::nvml::kSuccess) unlink(marker.c_str());
  const bool is_heard = write(STDIN_FILENO, &status, sizeof status) == sizeof status;
  if (status != kl::nvml::kSuccess) return 1;

  pollfd events[] = {{STDIN_FILENO, POLLIN, 0}, {signalfd(-1, &endings, 0), POLLIN, 0}};
  while (is_heard && poll(events, 2, -1) < 0 && errno == EINTR) {
  }
  if (nvml.unlock_clock() == kl::nvml::kSuccess) return unlink(marker.c_str()) != 0;
  std::fprintf(stderr, "The clock is still locked. Run `nvidia-smi -rgc -i %s`.\n", arguments[1]);
  return 1;
}
