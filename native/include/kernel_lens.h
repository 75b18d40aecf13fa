// The measuring core. It returns raw samples and facts: stopping, statistics and warnings belong
// to its callers. One thread uses a kl_gpu and everything made from it.
#ifndef KERNEL_LENS_H
#define KERNEL_LENS_H

#include <signal.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

// Every call that returns a kl_status gives 0 on success. After a failure, the two calls below
// describe it until the same thread fails again.
typedef int kl_status;
const char* kl_error_code(void);  // A driver name such as CUDA_ERROR_OUT_OF_MEMORY, or KL_...
const char* kl_error_message(void);

// GPU

typedef struct kl_gpu kl_gpu;

typedef struct {
  char name[256];
  char uuid[41];
  int gpu_count, driver_cuda_version, major, minor;
  int sm_count, max_threads_per_sm, max_blocks_per_sm, registers_per_sm;
  int shared_bytes_per_sm, max_shared_bytes_per_block, reserved_shared_bytes_per_block;
  int l2_bytes, sm_clock_khz, memory_clock_khz, memory_bus_bits;
  uint64_t memory_bytes;
} kl_gpu_info;

// From NVML. What it cannot tell is empty or -1.
typedef struct {
  char driver_version[96];
  int memory_clock_mhz, max_sm_clock_mhz, temperature_c, power_w, power_limit_w;
  // Compute processes, this one included. Under MPS its clients are counted instead.
  int process_count, mps_client_count;
  int64_t throttle_reasons;
} kl_gpu_health;

kl_status kl_gpu_open(int ordinal, kl_gpu** gpu);  // Makes no context, so it returns early.
kl_status kl_gpu_start(kl_gpu* gpu);               // Needed once, before any memory or kernel call.
// Makes the legacy default stream the one that work is timed on, as PyTorch's is by default.
kl_status kl_gpu_use_default_stream(kl_gpu* gpu);
kl_status kl_gpu_describe(kl_gpu* gpu, kl_gpu_info* info);
kl_status kl_gpu_read_health(kl_gpu* gpu, kl_gpu_health* health);
void kl_gpu_close(kl_gpu* gpu);

// The GPU's lock, which all processes on the machine share. No call here waits.

// What the owner is doing. One that rests loses the lock after a moment. One that sets up shares
// it with others that do. It is sent KL_PAUSE_SIGNAL when another process wants to measure, and
// must then call kl_lock_resume until it is its turn again. One that measures keeps the lock to
// itself.
typedef enum { KL_RESTING, KL_SETTING_UP, KL_MEASURING } kl_use;
#define KL_PAUSE_SIGNAL SIGURG

typedef struct {
  int is_ours;
  char holder[512];  // Otherwise who has it, if that can be told.
} kl_turn;

// Takes the lock if it is free. While it is held, so is the SM clock, at `clock_mhz` unless that is
// 0. This process's end restores the clock too.
kl_status kl_lock_acquire(kl_gpu* gpu, unsigned clock_mhz, kl_use first_use, kl_turn* turn);
// Begins a use of the GPU, and takes the lock back if it was lost since kl_lock_acquire.
kl_status kl_lock_resume(kl_gpu* gpu, kl_use use, kl_turn* turn);
kl_status kl_lock_rest(kl_gpu* gpu);  // Ends that use.
kl_status kl_lock_release(kl_gpu* gpu);

// Memory

typedef struct {
  uint64_t address, size_bytes;
} kl_region;

typedef enum {
  KL_INT8,
  KL_INT16,
  KL_INT32,
  KL_INT64,
  KL_E4M3,
  KL_E5M2,
  KL_FLOAT16,
  KL_BFLOAT16,
  KL_FLOAT32,
  KL_FLOAT64,
} kl_scalar;

typedef enum { KL_CONSTANT, KL_UNIFORM, KL_NORMAL, KL_INTEGERS, KL_IOTA } kl_pattern;

// Fills `lanes` adjacent scalars at `offset_bytes` in every `stride_bytes` of a region.
typedef struct {
  uint64_t stride_bytes, offset_bytes, lanes, seed;
  uint64_t first;  // KL_CONSTANT: the scalar's bits. KL_INTEGERS: the lowest value.
  uint64_t span;   // KL_INTEGERS: how many values there are.
  int32_t scalar, pattern;
} kl_fill;

// The counts are of floating-point scalars only. A NaN with every bit set counts as poison instead.
typedef struct {
  uint64_t digest, nan_count, poison_count;
  uint64_t fraction_count;  // The finite values that are not whole numbers.
} kl_survey;

// Moves each of `lanes` adjacent floating-point scalars at `offset_bytes` in every `stride_bytes`
// by at most one step of a type with `mantissa_bits`. Zero stays, and no value changes its sign or
// grows past a power of two, so a probability stays one.
typedef struct {
  uint64_t stride_bytes, offset_bytes, lanes, seed;
  int32_t scalar, mantissa_bits;
  int32_t only_shrinks;  // Values then move towards zero, and equal ones stay equal.
  int32_t truncates;     // Values then lose the bits beyond that mantissa, and nothing is random.
} kl_dither;

// Compares `lanes` adjacent scalars at `offset_bytes` in every `stride_bytes` of two regions. NaN
// equals only NaN, and an infinity only itself. Another value differs when it is further than
//   atol + rtol * |expected| + max(least_spread, spread)
// from the expected one, where
//   spread = movement_factor * movement + change_factor * change.
// The change is the expected value, or its distance from the initial one if that is less.
typedef struct {
  uint64_t stride_bytes, offset_bytes, lanes;
  uint64_t expected;
  uint64_t initial;  // What the memory held before it was written, or 0.
  // A float for each scalar, zero at first, or 0. It has how far the expected value has been seen
  // to move. For an integer it says only whether it has moved, and whether to the rival's value.
  uint64_t movement;
  // If not 0, the region is the expected output computed again, and `movement` is brought up to
  // date. This is then the output that is being judged.
  uint64_t rival;
  double atol, rtol, least_spread, movement_factor, change_factor;
  double most_spread_log;  // Larger spreads are left out of the sums of spreads.
  int32_t scalar, is_signed;
} kl_comparison;

// Sums, and from `worst_error` on maxima, which are -infinity over no values.
typedef struct {
  double mismatch_count;
  double non_finite_count;  // The mismatches in which either value is NaN or infinite.
  double unstable_count;    // The mismatches of integers whose expected value has moved.
  double explained_count;   // Integers that differ, and have a value that the expected one took.
  double explained_steps;   // Of those, the ones that are 1 too large, less those 1 too small.
  // The integers' hashes less the expected ones'. It is 0 if they differ only in their order.
  double hash_difference;
  double untouched_count;            // The mismatches that the initial values would have.
  double finite_count, moved_count;  // Of the expected values.
  double spread_count, spread_logs, spread_squares;  // Of the spreads above 0. Logs are to base 2.
  // For the slope of the error over the change. Both are in units of each value's tolerance.
  double change_squares, error_squares, products, product_squares;
  // The same for its slope over the initial values, where the output is an update of those.
  double initial_squares, initial_products;

  double worst_error, worst_mismatch;  // Between finite values: of all, and of the mismatches.
  double worst_share;                  // The largest error over its tolerance.
  double negated_first_index;          // Of the first mismatch.
  // A constant matches everywhere if it is at least the one and at most the other's negation.
  double least_constant, negated_most_constant;
} kl_differences;

kl_status kl_memory_allocate(kl_gpu* gpu, uint64_t size_bytes, kl_region* region);
kl_status kl_memory_free(kl_gpu* gpu, kl_region region);
// Memory at the regions' own addresses, or the error KL_ADDRESS_TAKEN.
typedef struct kl_mapping kl_mapping;
kl_status kl_memory_map(kl_gpu* gpu, const kl_region* regions, size_t count, kl_mapping** mapping);
void kl_memory_unmap(kl_mapping* mapping);
kl_status kl_memory_set(kl_gpu* gpu, kl_region region, uint8_t byte);
kl_status kl_memory_write(kl_gpu* gpu, kl_region region, const void* bytes);
kl_status kl_memory_read(kl_gpu* gpu, kl_region region, void* bytes);
kl_status kl_memory_fill(kl_gpu* gpu, kl_region region, const kl_fill* fill);
kl_status kl_memory_survey(kl_gpu* gpu, kl_region region, kl_scalar scalar, kl_survey* survey);
kl_status kl_memory_copy(kl_gpu* gpu, kl_region from, uint64_t to);
kl_status kl_memory_dither(kl_gpu* gpu, kl_region region, const kl_dither* dither);
kl_status kl_memory_compare(kl_gpu* gpu, kl_region actual, const kl_comparison* comparison,
                            kl_differences* differences);
// Times `count` device-to-device copies of `size_bytes`, in memory of its own.
kl_status kl_memory_time_copies(kl_gpu* gpu, uint64_t size_bytes, size_t count, double* times_us);

// Work

// Queues the work under test on a CUstream, without waiting for it.
typedef kl_status (*kl_enqueue)(void* context, void* stream);

typedef struct {
  kl_enqueue enqueue;
  void* context;
} kl_work;

// Waits for every stream.
kl_status kl_run_once(kl_gpu* gpu, kl_work work);

// These two only queue a kernel on `stream`, which may be capturing a graph. Any thread may call
// them.
kl_status kl_enqueue_copy(kl_gpu* gpu, kl_region from, uint64_t to, void* stream);
// An empty kernel, kl_harness_mark, which shows a place in a profiler's records.
kl_status kl_enqueue_mark(kl_gpu* gpu, void* stream);

// The bytes are copied.
typedef struct {
  const void* const* values;
  const size_t* size_bytes;
  size_t count;
} kl_parameters;

typedef struct kl_kernel kl_kernel;

typedef struct {
  uint32_t grid[3], block[3];
  uint32_t cluster[3];  // All 0 for no cluster attribute.
  uint32_t shared_bytes, cooperative;
  int32_t carveout_percent;  // Of L1, preferred as shared memory. -1 leaves it to the driver.
  kl_parameters parameters;
} kl_launch;

kl_status kl_kernel_load(kl_gpu* gpu, const void* cubin, const char* symbol, kl_kernel** kernel);
kl_status kl_kernel_variable(kl_kernel* kernel, const char* symbol, kl_region* region);
kl_status kl_kernel_configure(kl_kernel* kernel, const kl_launch* launch, int* blocks_per_sm);
// The CUfunction, for a caller that launches it itself with this much dynamic shared memory.
kl_status kl_kernel_function(kl_kernel* kernel, uint32_t shared_bytes, void** function);
kl_status kl_kernel_enqueue(void* kernel, void* stream);  // A kl_enqueue.
void kl_kernel_unload(kl_kernel* kernel);

// A host call is a shared object, the last of `libraries`, which may use those before it. It has:
//   const char* kl_call_open(void* stream);                 null, or what went wrong
//   const char* kl_call_enqueue(void* const* parameters);   the same
//   void kl_call_close();
typedef struct kl_host_call kl_host_call;

kl_status kl_host_call_load(kl_gpu* gpu, const char* const* libraries, size_t library_count,
                            const kl_parameters* parameters, kl_host_call** call);
kl_status kl_host_call_enqueue(void* call, void* stream);  // A kl_enqueue.
void kl_host_call_unload(kl_host_call* call);

// Timer

typedef struct kl_timer kl_timer;

typedef enum { KL_COLD, KL_HOT, KL_BATCH, KL_GRAPH } kl_mode;

typedef struct {
  kl_region region;
  int restore;  // Its contents when the timer is made are put back before every sample.
} kl_buffer;

// Which other streams a sample covers. With any but the first, they all wait for the start event.
typedef enum {
  KL_JOIN_NONE,
  // The stop event waits for every stream.
  KL_JOIN_ALL,
  // The work itself makes the timer's stream wait for any other that it uses.
  KL_JOIN_BY_WORK
} kl_joining;

typedef struct {
  kl_mode mode;
  uint32_t work;  // Which of the timer's works.
  uint32_t sample_count, launches_per_sample;
  uint32_t samples_per_floor;  // The floor is read with the first sample, and then this often.
  int gated;
  // A driver before CUDA 12.5 can join streams only on the host, so it gives no gated sample then.
  kl_joining joins_streams;
  int work_is_graph;  // For KL_GRAPH: one call of the work replays a graph of all the launches.
  // The stream that the work runs on, if it is not the harness's. The gate, the events and the
  // floor's kernel go there too, since passing between streams takes microseconds.
  void* stream;
  // For KL_COLD: after the stop event, L2 is evicted again and that is timed. It takes longer by
  // what the work left to be written back.
  int times_flush;
  // With `times_flush`: the work finds L2 full of other output that has yet to be written back.
  int starts_dirty;
  // If set, this launches the floor's empty kernel, in the way that the work launches its own.
  kl_work floor;
} kl_sampling;

// Times cover all of a sample's launches. The floor is the same sample around an empty kernel,
// or -1 where it was not read.
typedef struct {
  double device_us, floor_us, host_us, sm_clock_mhz;
  // How long the 20 us kernel that read the clock was seen unfinished, or -1 where the clock was
  // not read anew. It is longer when the GPU was running other work.
  double probe_wait_us;
  // The evictions that followed the work and the floor's kernel, or -1 where they were not timed.
  double flush_us, floor_flush_us;
} kl_sample;

kl_status kl_timer_create(kl_gpu* gpu, const kl_work* works, size_t work_count,
                          const kl_buffer* buffers, size_t buffer_count, kl_timer** timer);
// `kept` falls short of `sample_count` when a gate gave up, which voids its sample.
kl_status kl_timer_sample(kl_timer* timer, const kl_sampling* sampling, kl_sample* samples,
                          uint32_t* kept);
void kl_timer_destroy(kl_timer* timer);

// Bursts: launches back to back, with no gate, and then a wait. Earlier work ends first.

// Times count from the start of the recording's first record.
typedef struct {
  uint64_t start_ns, end_ns;
  uint32_t correlation, stream;
  int32_t grid[3], block[3];
} kl_kernel_record;

// A call of the driver. One that launched a kernel has the kernel's correlation.
typedef struct {
  uint64_t start_ns, end_ns;
  uint32_t correlation, process, thread;
  const char* name;
} kl_call_record;

typedef struct {
  const kl_kernel_record* kernels;
  const kl_call_record* calls;
  size_t kernel_count, call_count;
  uint64_t dropped_count;
} kl_records;

// `wall_us` is the host's time from the first launch to the end of the wait.
kl_status kl_burst_time(kl_gpu* gpu, kl_work work, uint32_t launch_count, double* wall_us);
// Loads the CUPTI at `library`, which slows the process for good: time nothing afterwards.
// `records` is valid until the same thread records again.
kl_status kl_burst_record(kl_gpu* gpu, kl_work work, uint32_t launch_count, const char* library,
                          kl_records* records);

// NVRTC. It needs no GPU.

typedef struct {
  int status;  // An nvrtcResult. The PTX and cubin are empty unless it is 0.
  const char *log, *ptx, *cubin;
  size_t cubin_bytes;
} kl_compiled;

kl_status kl_nvrtc_version(const char* library, int* major, int* minor);
// `compiled` is valid until the same thread compiles again.
kl_status kl_nvrtc_compile(const char* library, const char* source, const char* file_name,
                           const char* const* options, int option_count, kl_compiled* compiled);

// Replacing the kernels of a loaded library. Only the shared library has these functions.
typedef struct {
  const char *library, *symbol, *signature, *qualified_name;
  int is_queried;  // Whether the host code has asked for the kernel's attributes or occupancy.
} kl_first_launch;

// A cubin and its entry, which must stay valid until the next call. Null keeps the own kernel.
typedef struct {
  const void* binary;
  const char* symbol;
} kl_replacement;

// Called at each kernel's first launch. A result other than 0 refuses the launch.
typedef int (*kl_choose_kernel)(const kl_first_launch* launch, kl_replacement* replacement);

kl_status kl_swap_watch(const char* library, kl_choose_kernel choose);
// Unloads the replacements, so that each kernel is chosen again.
kl_status kl_swap_reset(void);
// Fails if a launch has failed since the last call. Until then, all later launches are skipped.
kl_status kl_swap_check(void);
// A JSON list with each kernel's first launch since the last call. It is valid until the next.
kl_status kl_swap_take_launches(const char** json);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
