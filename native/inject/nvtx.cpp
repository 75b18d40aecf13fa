// Implements a program's NVTX calls. CUPTI's own records of ranges come too late to start a
// recording.
#include "tracing.h"

#if __has_include(<nvtx3/nvToolsExt.h>)

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include <map>
#include <mutex>
#include <set>
#include <vector>

namespace kl::inject {
namespace {

struct Shared {
  std::mutex mutex;
  std::set<std::string> texts;
  std::map<nvtxRangeId_t, OpenRange> started;
  nvtxRangeId_t last_id = 0;
};
Shared& shared = *new Shared;

using Stacks = std::map<nvtxDomainHandle_t, std::vector<OpenRange>>;

// Never destroyed, since the program's own destructors may still end ranges.
Stacks& stacks() {
  thread_local Stacks* own = new Stacks;
  return *own;
}

// A handle, of a domain or of a registered text, is the address of that text.
template <class Handle>
Handle handle_of(const char* text) {
  const std::lock_guard lock(shared.mutex);
  return reinterpret_cast<Handle>(const_cast<char*>(shared.texts.insert(text).first->c_str()));
}

std::string name_of(const char* text) { return text ? text : ""; }

std::string name_of(const nvtxEventAttributes_t* event) {
  if (event->messageType == NVTX_MESSAGE_TYPE_ASCII) return name_of(event->message.ascii);
  if (event->messageType != NVTX_MESSAGE_TYPE_REGISTERED) return "range";
  return name_of(reinterpret_cast<const char*>(event->message.registered));
}

template <class Name>
int push(nvtxDomainHandle_t domain, Name name) {
  std::vector<OpenRange>& stack = stacks()[domain];
  stack.push_back(open_range(name_of(name)));
  return int(stack.size()) - 1;
}

int pop(nvtxDomainHandle_t domain) {
  std::vector<OpenRange>& stack = stacks()[domain];
  if (stack.empty()) return -1;
  close_range(stack.back());
  stack.pop_back();
  return int(stack.size());
}

template <class Name>
nvtxRangeId_t start(nvtxDomainHandle_t, Name name) {
  const OpenRange range = open_range(name_of(name));
  const std::lock_guard lock(shared.mutex);
  shared.started.emplace(++shared.last_id, range);
  return shared.last_id;
}

void end(nvtxDomainHandle_t, nvtxRangeId_t id) {
  std::unique_lock lock(shared.mutex);
  const auto node = shared.started.extract(id);
  lock.unlock();
  if (node) close_range(node.mapped());
}

}  // namespace

bool attach_to_nvtx(const void* (*get_export_table)(uint32_t)) {
  const auto* callbacks =
      static_cast<const NvtxExportTableCallbacks*>(get_export_table(NVTX_ETID_CALLBACKS));
  if (!callbacks) return false;
  const auto serve = [&](NvtxCallbackModule module, unsigned id, auto* function) {
    NvtxFunctionTable table = nullptr;
    unsigned size = 0;
    if (callbacks->GetModuleFunctionTable(module, &table, &size) && id < size && table[id]) {
      *table[id] = reinterpret_cast<NvtxFunctionPointer>(function);
    }
  };
  using Event = const nvtxEventAttributes_t*;
#define KL_SERVE(module, name, ...) \
  serve(NVTX_CB_MODULE_##module, NVTX_CBID_##module##_##name, +__VA_ARGS__)
  KL_SERVE(CORE, RangePushA, [](const char* text) { return push(nullptr, text); });
  KL_SERVE(CORE, RangePushEx, [](Event event) { return push(nullptr, event); });
  KL_SERVE(CORE, RangePushW, [](const wchar_t*) { return push(nullptr, "range"); });
  KL_SERVE(CORE, RangePop, [] { return pop(nullptr); });
  KL_SERVE(CORE, RangeStartA, [](const char* text) { return start(nullptr, text); });
  KL_SERVE(CORE, RangeStartEx, [](Event event) { return start(nullptr, event); });
  KL_SERVE(CORE, RangeEnd, [](nvtxRangeId_t id) { end(nullptr, id); });
  KL_SERVE(CORE2, DomainRangePushEx, &push<Event>);
  KL_SERVE(CORE2, DomainRangePop, &pop);
  KL_SERVE(CORE2, DomainRangeStartEx, &start<Event>);
  KL_SERVE(CORE2, DomainRangeEnd, &end);
  KL_SERVE(CORE2, DomainCreateA, &handle_of<nvtxDomainHandle_t>);
  KL_SERVE(CORE2, DomainRegisterStringA, [](nvtxDomainHandle_t, const char* text) {
    return handle_of<nvtxStringHandle_t>(text);
  });
#undef KL_SERVE
  return true;
}

}  // namespace kl::inject

#else

bool kl::inject::attach_to_nvtx(const void* (*)(uint32_t)) { return false; }

#endif
