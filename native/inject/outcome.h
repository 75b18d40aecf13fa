// Writes the outcome file. The engine ends a program once that file exists.
#pragma once

#include <unistd.h>

#include "../core/json.h"
#include "file.h"
#include "request.h"

namespace kl::inject {

constexpr unsigned kPatienceSeconds = 30;

[[noreturn]] inline void end_with(const Json& outcome) {
  try {
    const std::string part = path_of("outcome." + std::to_string(getpid()));
    File(part, "w").write(outcome.text);
    std::rename(part.c_str(), path_of("outcome.json").c_str());
  } catch (const Error& error) {
    std::fprintf(stderr, "Kernel Lens: %s\n", error.what());
  }
  std::fflush(stdout);
  // Wait to be ended. If this process exited, a script would go on to its next step.
  for (unsigned seconds = kPatienceSeconds; seconds > 0;) seconds = sleep(seconds);
  _exit(1);
}

// Runs the body, and ends with an error if it throws. No exception may unwind into the driver or
// the program.
template <class Body>
void or_end(Body body) noexcept {
  try {
    body();
  } catch (const std::exception& exception) {
    const auto* error = dynamic_cast<const Error*>(&exception);
    const std::string code = error ? error->code() : "KL_INTERNAL";
    end_with(Object().set("code", code).set("message", exception.what()).json());
  }
}

}  // namespace kl::inject
