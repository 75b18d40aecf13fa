// Records a process as a Chrome trace: all of it, a stretch of time, or one NVTX range.
#pragma once

#include <cstdint>
#include <string>

namespace kl::inject {

void trace_process();

struct OpenRange {
  std::string name;
  uint64_t start_ns;
  uint32_t thread;
  bool is_chosen;
};

OpenRange open_range(std::string name);
void close_range(const OpenRange& range);

// Takes over a program's NVTX calls. `get_export_table` is NVTX's own.
bool attach_to_nvtx(const void* (*get_export_table)(uint32_t));

}  // namespace kl::inject
