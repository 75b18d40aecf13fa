#include "addon.h"

static Napi::Object initialize(Napi::Env, Napi::Object exports) {
  kl::addon::define_call_functions(exports);
  kl::addon::define_gpu_functions(exports);
  kl::addon::define_memory_functions(exports);
  kl::addon::define_nvrtc_functions(exports);
  kl::addon::define_process_functions(exports);
  return exports;
}

NODE_API_MODULE(kernel_lens, initialize)
