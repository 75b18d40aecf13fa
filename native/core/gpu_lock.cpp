#include "gpu_lock.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "error.h"
#include "process_name.h"

namespace kl {
namespace {

using namespace std::chrono_literals;

constexpr auto kPoll = 10ms;
// Requests follow each other within milliseconds, unless the engine is stopped or is compiling.
constexpr auto kRestWhileWanted = 300ms;
constexpr auto kLongestRest = 5s;
// A set-up gets this much time between two pauses. A waiter, which polls, gets as much to step in.
constexpr auto kLeastTurn = 100ms;
// After a wait, a set-up's turn is as long as that wait, up to this. Among several busy processes
// it would otherwise hardly advance.
constexpr auto kLongestTurn = 3s;
// A thread that does not answer the signal is inside one long native call, such as a compiler's.
constexpr auto kQuietWithoutAnswer = 200ms;

// The lock itself is flock's. Record locks on these three bytes say who has it, that someone waits
// for it, and that someone waits to have it alone. They need no write access, and end with their
// process.
enum Mark { kHolder, kWaiter, kSoleWaiter };

void set_mark(int descriptor, Mark mark, bool is_set) {
  struct flock range{};
  range.l_type = is_set ? F_RDLCK : F_UNLCK;
  range.l_start = mark;
  range.l_len = 1;
  fcntl(descriptor, F_SETLK, &range);
}

// The id of another process that has the mark: -1 for none, and 0 for one in another container.
pid_t other_with_mark(int descriptor, Mark mark) {
  struct flock range{};
  range.l_type = F_WRLCK;
  range.l_start = mark;
  range.l_len = 1;
  return fcntl(descriptor, F_GETLK, &range) == 0 && range.l_type != F_UNLCK ? range.l_pid : -1;
}

// Not in TMPDIR, which differs between the processes that must meet here.
int open_lock_file(const std::string& uuid) {
  for (const std::string folder : {"/tmp", "/dev/shm"}) {
    const std::string path = folder + "/kernel-lens-" + uuid + ".lock";
    int descriptor = open(path.c_str(), O_RDONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0444);
    if (descriptor >= 0) fchmod(descriptor, 0444);
    // Linux refuses O_CREAT on another user's file in /tmp.
    if (descriptor < 0)
      descriptor = open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (descriptor >= 0) return descriptor;
  }
  throw Error("KL_NO_LOCK_FILE", std::strerror(errno));
}

}  // namespace

GpuLock::~GpuLock() {
  {
    const std::lock_guard guard(mutex_);
    give_up();
    is_closing_ = true;
  }
  changed_.notify_one();
  if (watcher_.joinable()) watcher_.join();
}

bool GpuLock::try_acquire(unsigned clock_mhz, kl_use first_use) {
  const std::lock_guard guard(mutex_);
  if (!watcher_.joinable()) watcher_ = std::thread([this] { watch(); });
  clock_mhz_ = clock_mhz;
  set_use(KL_RESTING);
  is_reserved_ = false;
  return is_reserved_ = try_take(may_share(first_use));
}

bool GpuLock::try_resume(kl_use use) {
  const std::lock_guard guard(mutex_);
  owner_ = pthread_self();
  if (use != use_) set_use(use);
  if (is_pause_asked_) {
    is_paused_ = true;
    return false;
  }
  if (!is_reserved_ || (is_held_ && is_shared_ == may_share(use))) return true;
  return Clock::now() >= retake_at_ && try_take(may_share(use));
}

void GpuLock::rest() {
  const std::lock_guard guard(mutex_);
  set_use(KL_RESTING);
}

void GpuLock::release() {
  const std::lock_guard guard(mutex_);
  is_reserved_ = false;
  give_up();
}

std::string GpuLock::describe_holder() {
  const std::lock_guard guard(mutex_);
  const pid_t holder = descriptor_ < 0 ? -1 : other_with_mark(descriptor_, kHolder);
  return holder > 0 ? describe_starter_of(holder) : "";
}

bool GpuLock::may_share(kl_use use) const { return use == KL_SETTING_UP && clock_mhz_ == 0; }

// Set-ups and measurements take turns, so that a stream of either kind cannot keep the other out.
bool GpuLock::lets_measurement_go_first(Clock::time_point now) const {
  return !is_held_ && !kept_out_since_ && now - waiting_since_ < kLongestRest &&
         other_with_mark(descriptor_, kSoleWaiter) >= 0;
}

bool GpuLock::try_take(bool shares) {
  if (descriptor_ < 0) descriptor_ = open_lock_file(device_.uuid);
  // A flock that fails loses the lock, and another process must not measure beside queued work.
  if (is_held_ && !shares && other_with_mark(descriptor_, kHolder) >= 0 && !device_.is_idle())
    return false;
  since_ = Clock::now();
  if (!is_waiting_) {
    waiting_since_ = since_;
    kept_out_since_.reset();
  }
  if (!shares || !lets_measurement_go_first(since_)) {
    is_held_ = flock(descriptor_, (shares ? LOCK_SH : LOCK_EX) | LOCK_NB) == 0;
    if (!is_held_ && errno != EWOULDBLOCK) throw Error("KL_NO_LOCK_FILE", std::strerror(errno));
    if (!is_held_ && !kept_out_since_) kept_out_since_ = since_;
  }
  is_shared_ = shares;
  turn_ = std::clamp<Clock::duration>(since_ - kept_out_since_.value_or(since_), kLeastTurn,
                                      kLongestTurn);
  set_mark(descriptor_, kHolder, is_held_);
  set_mark(descriptor_, kWaiter, is_waiting_ = !is_held_);
  set_mark(descriptor_, kSoleWaiter, is_waiting_ && !shares);
  changed_.notify_one();
  if (!is_held_) return false;
  try {
    device_.hold_clock(clock_mhz_, descriptor_);
  } catch (...) {
    give_up();
    throw;
  }
  return true;
}

void GpuLock::give_up() {
  if (descriptor_ < 0) return;
  if (is_held_) device_.hold_clock(0, descriptor_);
  // Closing is not enough, since a process that the user's code has forked shares the descriptor.
  flock(descriptor_, LOCK_UN);
  close(descriptor_);
  descriptor_ = -1;
  is_held_ = is_waiting_ = is_pause_asked_ = is_paused_ = false;
}

void GpuLock::set_use(kl_use use) {
  use_ = use;
  since_ = Clock::now();
  is_pause_asked_ = is_paused_ = false;
  changed_.notify_one();
}

void GpuLock::watch() {
  std::unique_lock guard(mutex_);
  while (!is_closing_) {
    if (use_ == KL_MEASURING || !(is_held_ || is_waiting_)) {
      changed_.wait(guard);
      continue;
    }
    if (use_ == KL_RESTING) check_resting(Clock::now());
    if (use_ == KL_SETTING_UP && is_held_) check_pausable(Clock::now());
    changed_.wait_for(guard, kPoll);
  }
}

void GpuLock::check_resting(Clock::time_point now) {
  if (now - since_ < kRestWhileWanted) return;
  // An owner that has stopped asking for the lock no longer waits for it.
  if (!is_held_) return give_up();
  const bool is_due = now - since_ >= kLongestRest || other_with_mark(descriptor_, kWaiter) >= 0;
  if (is_due && device_.is_idle()) give_up();
}

void GpuLock::check_pausable(Clock::time_point now) {
  if (now - since_ < turn_) return;
  if (other_with_mark(descriptor_, is_shared_ ? kSoleWaiter : kWaiter) < 0) {
    is_pause_asked_ = is_paused_ = false;
  } else if (!is_pause_asked_) {
    is_pause_asked_ = true;
    quiet_since_ = now;
    pthread_kill(owner_, KL_PAUSE_SIGNAL);
  } else if (!device_.is_idle()) {
    quiet_since_ = now;
  } else if (is_paused_ || now - quiet_since_ >= kQuietWithoutAnswer) {
    give_up();
    retake_at_ = Clock::now() + kLeastTurn;
  }
}

}  // namespace kl
