#include "../core/status.h"
#include "swaps.h"

kl_status kl_swap_watch(const char* library, kl_choose_kernel choose) {
  return kl::guarded([&] { kl::swaps::watch(library, choose); });
}

kl_status kl_swap_reset() { return kl::guarded(kl::swaps::reset); }

kl_status kl_swap_check() { return kl::guarded(kl::swaps::check); }

kl_status kl_swap_take_launches(const char** json) {
  static std::string text;
  return kl::guarded([&] { *json = (text = kl::swaps::take_launches()).c_str(); });
}
