#include <vector>

#include "values.h"

namespace kl::addon {
namespace {

// One of {kernel}, {call} and {recorded, isReplay}.
kl_work to_work(Napi::Value value) {
  const Napi::Object work = value.As<Napi::Object>();
  if (work.Has("recorded")) return to_call_work(work);
  if (work.Has("kernel")) return {kl_kernel_enqueue, to_handle<kl_kernel>(work.Get("kernel"))};
  return {kl_host_call_enqueue, to_handle<kl_host_call>(work.Get("call"))};
}

Napi::Value open(Call call) {
  kl_gpu* gpu;
  check(call.Env(), kl_gpu_open(int(to_whole(call[0])), &gpu));
  return Napi::External<kl_gpu>::New(call.Env(), gpu);
}

void start(Call call) { check(call.Env(), kl_gpu_start(gpu_of(call))); }

Napi::Value describe(Call call) {
  kl_gpu_info info;
  check(call.Env(), kl_gpu_describe(gpu_of(call), &info));
  Napi::Object object = Napi::Object::New(call.Env());
  object.Set("name", info.name);
  object.Set("uuid", info.uuid);
  object.Set("gpuCount", info.gpu_count);
  object.Set("driverCudaVersion", info.driver_cuda_version);
  object.Set("major", info.major);
  object.Set("minor", info.minor);
  object.Set("smCount", info.sm_count);
  object.Set("maxThreadsPerSm", info.max_threads_per_sm);
  object.Set("maxBlocksPerSm", info.max_blocks_per_sm);
  object.Set("registersPerSm", info.registers_per_sm);
  object.Set("sharedBytesPerSm", info.shared_bytes_per_sm);
  object.Set("maxSharedBytesPerBlock", info.max_shared_bytes_per_block);
  object.Set("reservedSharedBytesPerBlock", info.reserved_shared_bytes_per_block);
  object.Set("l2Bytes", info.l2_bytes);
  object.Set("smClockKhz", info.sm_clock_khz);
  object.Set("memoryClockKhz", info.memory_clock_khz);
  object.Set("memoryBusBits", info.memory_bus_bits);
  object.Set("memoryBytes", double(info.memory_bytes));
  return object;
}

Napi::Value read_health(Call call) {
  kl_gpu_health health;
  check(call.Env(), kl_gpu_read_health(gpu_of(call), &health));
  Napi::Object object = Napi::Object::New(call.Env());
  if (health.driver_version[0]) object.Set("driverVersion", health.driver_version);
  if (health.memory_clock_mhz >= 0) object.Set("memoryClockMhz", health.memory_clock_mhz);
  if (health.process_count >= 0) object.Set("processCount", health.process_count);
  if (health.mps_client_count >= 0) object.Set("mpsClientCount", health.mps_client_count);
  if (health.max_sm_clock_mhz >= 0) object.Set("maxSmClockMhz", health.max_sm_clock_mhz);
  if (health.temperature_c >= 0) object.Set("temperatureC", health.temperature_c);
  if (health.power_w >= 0) object.Set("powerW", health.power_w);
  if (health.power_limit_w >= 0) object.Set("powerLimitW", health.power_limit_w);
  if (health.throttle_reasons >= 0) object.Set("throttleBits", double(health.throttle_reasons));
  return object;
}

Napi::Value from_turn(Napi::Env env, const kl_turn& turn) {
  Napi::Object object = Napi::Object::New(env);
  object.Set("isOurs", turn.is_ours != 0);
  object.Set("holder", turn.holder);
  return object;
}

Napi::Value acquire_lock(Call call) {
  kl_turn turn;
  check(call.Env(),
        kl_lock_acquire(gpu_of(call), unsigned(to_whole(call[1])), KL_MEASURING, &turn));
  return from_turn(call.Env(), turn);
}

Napi::Value resume_lock(Call call) {
  kl_turn turn;
  check(call.Env(), kl_lock_resume(gpu_of(call), KL_MEASURING, &turn));
  return from_turn(call.Env(), turn);
}

void rest_lock(Call call) { check(call.Env(), kl_lock_rest(gpu_of(call))); }

void release_lock(Call call) { check(call.Env(), kl_lock_release(gpu_of(call))); }

Napi::Value load_kernel(Call call) {
  kl_kernel* kernel;
  check(call.Env(), kl_kernel_load(gpu_of(call), call[1].As<Napi::Uint8Array>().Data(),
                                   to_text(call[2]).c_str(), &kernel));
  return Napi::External<kl_kernel>::New(call.Env(), kernel);
}

Napi::Value find_variable(Call call) {
  kl_region region;
  check(call.Env(),
        kl_kernel_variable(to_handle<kl_kernel>(call[0]), to_text(call[1]).c_str(), &region));
  return from_region(call.Env(), region);
}

Napi::Value configure_kernel(Call call) {
  const Napi::Object given = call[1].As<Napi::Object>();
  kl_launch launch{};
  for (uint32_t axis = 0; axis < 3; axis++) {
    const auto size = [&](const char* name) {
      return uint32_t(to_whole(given.Get(name).As<Napi::Array>()[axis]));
    };
    launch.grid[axis] = size("grid");
    launch.block[axis] = size("block");
    launch.cluster[axis] = size("cluster");
  }
  launch.shared_bytes = uint32_t(field(given, "sharedBytes"));
  launch.cooperative = given.Get("cooperative").As<Napi::Boolean>().Value();
  const Napi::Value carveout = given.Get("carveoutPercent");
  launch.carveout_percent = carveout.IsNumber() ? int32_t(to_whole(carveout)) : -1;

  const ParameterList parameters(given.Get("parameters"));
  launch.parameters = parameters.view();

  int blocks_per_sm;
  check(call.Env(), kl_kernel_configure(to_handle<kl_kernel>(call[0]), &launch, &blocks_per_sm));
  return Napi::Number::New(call.Env(), blocks_per_sm);
}

void run_once(Call call) { check(call.Env(), kl_run_once(gpu_of(call), to_work(call[1]))); }

void unload_kernel(Call call) { kl_kernel_unload(to_handle<kl_kernel>(call[0])); }

Napi::Value load_host_call(Call call) {
  const std::vector<std::string> paths = to_texts(call[1]);
  std::vector<const char*> libraries;
  for (const std::string& path : paths) libraries.push_back(path.c_str());
  const ParameterList list(call[2]);
  const kl_parameters parameters = list.view();
  kl_host_call* loaded;
  check(call.Env(),
        kl_host_call_load(gpu_of(call), libraries.data(), libraries.size(), &parameters, &loaded));
  return Napi::External<kl_host_call>::New(call.Env(), loaded);
}

void unload_host_call(Call call) { kl_host_call_unload(to_handle<kl_host_call>(call[0])); }

Napi::Value create_timer(Call call) {
  const Napi::Array listed = call[1].As<Napi::Array>();
  std::vector<kl_work> works;
  for (uint32_t i = 0; i < listed.Length(); i++) works.push_back(to_work(listed.Get(i)));
  const Napi::Array given = call[2].As<Napi::Array>();
  std::vector<kl_buffer> buffers;
  for (uint32_t i = 0; i < given.Length(); i++) {
    const Napi::Object buffer = given.Get(i).As<Napi::Object>();
    buffers.push_back({to_region(buffer), buffer.Get("restore").As<Napi::Boolean>().Value()});
  }
  kl_timer* timer;
  check(call.Env(), kl_timer_create(gpu_of(call), works.data(), works.size(), buffers.data(),
                                    buffers.size(), &timer));
  return Napi::External<kl_timer>::New(call.Env(), timer);
}

Napi::Value sample(Call call) {
  const Napi::Object given = call[1].As<Napi::Object>();
  const kl_sampling sampling{kl_mode(field(given, "mode")),
                             uint32_t(field(given, "work")),
                             uint32_t(field(given, "sampleCount")),
                             uint32_t(field(given, "launchesPerSample")),
                             uint32_t(field(given, "samplesPerFloor")),
                             given.Get("gated").As<Napi::Boolean>().Value(),
                             KL_JOIN_NONE,
                             false,
                             nullptr,
                             given.Get("timesFlush").ToBoolean().Value(),
                             given.Get("startsDirty").ToBoolean().Value(),
                             {}};
  std::vector<kl_sample> samples(sampling.sample_count);
  uint32_t kept;
  check(call.Env(),
        kl_timer_sample(to_handle<kl_timer>(call[0]), &sampling, samples.data(), &kept));

  Napi::Array list = Napi::Array::New(call.Env(), kept);
  for (uint32_t i = 0; i < kept; i++) {
    Napi::Object object = Napi::Object::New(call.Env());
    object.Set("deviceUs", samples[i].device_us);
    if (samples[i].floor_us >= 0) object.Set("floorUs", samples[i].floor_us);
    object.Set("hostUs", samples[i].host_us);
    object.Set("smClockMhz", samples[i].sm_clock_mhz);
    if (samples[i].probe_wait_us >= 0) object.Set("probeWaitUs", samples[i].probe_wait_us);
    if (samples[i].flush_us >= 0) object.Set("flushUs", samples[i].flush_us);
    if (samples[i].floor_flush_us >= 0) object.Set("floorFlushUs", samples[i].floor_flush_us);
    list[i] = object;
  }
  return list;
}

void destroy_timer(Call call) { kl_timer_destroy(to_handle<kl_timer>(call[0])); }

Napi::Value time_burst(Call call) {
  double wall_us;
  check(call.Env(),
        kl_burst_time(gpu_of(call), to_work(call[1]), uint32_t(to_whole(call[2])), &wall_us));
  return Napi::Number::New(call.Env(), wall_us);
}

Napi::Value from_sizes(Napi::Env env, const int32_t (&sizes)[3]) {
  Napi::Array list = Napi::Array::New(env, 3);
  for (uint32_t axis = 0; axis < 3; axis++) list[axis] = sizes[axis];
  return list;
}

template <class Record>
Napi::Object from_record(Napi::Env env, const Record& record) {
  Napi::Object object = Napi::Object::New(env);
  object.Set("startNs", double(record.start_ns));
  object.Set("endNs", double(record.end_ns));
  object.Set("correlation", record.correlation);
  return object;
}

Napi::Value record_burst(Call call) {
  const Napi::Env env = call.Env();
  kl_records records;
  check(env, kl_burst_record(gpu_of(call), to_work(call[1]), uint32_t(to_whole(call[2])),
                             to_text(call[3]).c_str(), &records));

  Napi::Array kernels = Napi::Array::New(env, records.kernel_count);
  for (uint32_t i = 0; i < records.kernel_count; i++) {
    Napi::Object object = from_record(env, records.kernels[i]);
    object.Set("stream", records.kernels[i].stream);
    object.Set("grid", from_sizes(env, records.kernels[i].grid));
    object.Set("block", from_sizes(env, records.kernels[i].block));
    kernels[i] = object;
  }
  Napi::Array calls = Napi::Array::New(env, records.call_count);
  for (uint32_t i = 0; i < records.call_count; i++) {
    Napi::Object object = from_record(env, records.calls[i]);
    object.Set("name", records.calls[i].name);
    object.Set("process", records.calls[i].process);
    object.Set("thread", records.calls[i].thread);
    calls[i] = object;
  }
  Napi::Object object = Napi::Object::New(env);
  object.Set("kernels", kernels);
  object.Set("calls", calls);
  object.Set("droppedCount", double(records.dropped_count));
  return object;
}

}  // namespace

void define_gpu_functions(Napi::Object exports) {
  define(exports, "open", open);
  define(exports, "start", start);
  define(exports, "describe", describe);
  define(exports, "readHealth", read_health);
  define(exports, "acquireLock", acquire_lock);
  define(exports, "resumeLock", resume_lock);
  define(exports, "restLock", rest_lock);
  define(exports, "releaseLock", release_lock);
  define(exports, "loadKernel", load_kernel);
  define(exports, "findVariable", find_variable);
  define(exports, "configureKernel", configure_kernel);
  define(exports, "runOnce", run_once);
  define(exports, "unloadKernel", unload_kernel);
  define(exports, "loadHostCall", load_host_call);
  define(exports, "unloadHostCall", unload_host_call);
  define(exports, "createTimer", create_timer);
  define(exports, "sample", sample);
  define(exports, "destroyTimer", destroy_timer);
  define(exports, "timeBurst", time_burst);
  define(exports, "recordBurst", record_burst);
}

}  // namespace kl::addon
