import { Failure, type Problem } from '../result/failure';
import { driverCudaText, type Gpu } from './gpu';

type Wording = readonly [kind: Problem['kind'], cause: string, remedy: string, code?: Problem['code']];

const NEEDS_DRIVER =
  'Timing needs an NVIDIA GPU and its driver: here, over Remote-SSH, or through a launcher.';
const CHECK_INDICES = 'Check its indices against the buffer sizes and the launch.';
const LAUNCH_DIRECTLY = 'Launch the kernel itself in the annotation, or capture it from its program.';
const NEWER_DRIVER = "Update the driver, or point the toolkit setting at a CUDA no newer than the driver's.";

/** How often a replay is retried when its addresses are taken. A new process has other addresses in use. */
export const MAX_CLASHES = 3;

export const isAddressClash = (error: unknown): boolean =>
  error instanceof Failure && error.problem.code === 'address-clash';

export const needsRestart = (error: unknown): boolean =>
  error instanceof Failure && error.problem.code === 'needs-restart';

export const isGpuFull = ({ code }: Problem): boolean => code === 'gpu-full';

/** `{}` stands for the native core's own message. */
const WORDINGS: readonly (readonly [codes: RegExp, wording: Wording])[] = [
  [/^KL_NO_DRIVER$|STUB_LIBRARY/, ['machine', 'No NVIDIA driver was found.', NEEDS_DRIVER]],
  [
    /NO_DEVICE/,
    ['machine', 'The driver sees no GPU.', 'Check `nvidia-smi`, and CUDA_VISIBLE_DEVICES if it is set.'],
  ],
  [
    /^KL_NO_SUCH_GPU$/,
    ['machine', '{}.', 'GPUs count from 0, among those that CUDA_VISIBLE_DEVICES allows.'],
  ],
  [
    /^KL_CLOCK_DENIED$/,
    [
      'machine',
      "Only root may lock the GPU's clock.",
      'Turn locking off, or have an administrator run `nvidia-smi --lock-gpu-clocks`. Comparisons need no lock, since they alternate.',
    ],
  ],
  [
    /^KL_CLOCK_SET$/,
    [
      'machine',
      "Someone has set the GPU's clock already, and that could not be put back after a lock.",
      'Turn locking off, and time at that clock.',
    ],
  ],
  [
    /^KL_CLOCK_OF_SLICE$/,
    [
      'machine',
      "A MIG slice's clock cannot be locked, since the GPU's other slices share it.",
      'Turn locking off.',
    ],
  ],
  [
    /^KL_CLOCK_NOT_LOCKED$/,
    [
      'machine',
      "The GPU's clock cannot be locked: {}.",
      'Turn locking off, or take a clock from `nvidia-smi -q -d SUPPORTED_CLOCKS`.',
    ],
  ],
  [
    /^KL_LIBRARY_TOO_OLD$/,
    ['machine', 'A CUDA library is too old: {}.', 'Install a driver and a toolkit for CUDA 12 or later.'],
  ],
  [
    /^KL_NO_CUPTI$/,
    ['machine', 'CUPTI cannot be loaded: {}.', 'Reinstall it, or set the toolkit path to another CUDA.'],
  ],
  [
    /^KL_BUILT_WITHOUT_CUPTI$/,
    [
      'machine',
      "The native worker was built without CUPTI's headers.",
      "Install the CUDA Toolkit or conda-forge's `cuda-cupti-dev`, and run `npm run build`.",
    ],
  ],
  [
    /^KL_CUPTI_REFUSED$/,
    [
      'machine',
      'CUPTI refused to record: {}.',
      "Stop any other profiler, use the CUPTI of the driver's CUDA version, and check that this GPU allows profiling.",
    ],
  ],
  [
    /^KL_CAPTURE_NEEDS_12_4$/,
    ['machine', 'The driver is too old to capture a launch.', 'Install one for CUDA 12.4 or later.'],
  ],
  [
    /^KL_CAPTURE_TOO_LARGE$/,
    [
      'input',
      'The launch needs at least {} bytes, which is over the limit for captures.',
      'Capture a smaller problem, or raise that limit.',
    ],
  ],
  [
    /^KL_EARLIER_FAULT$/,
    [
      'needs-launch',
      'The program had met {} before the launch.',
      'Run it under compute-sanitizer to find the cause.',
    ],
  ],
  [/^KL_NO_LOCK_FILE$/, ['machine', "The GPU's lock file cannot be used ({}).", 'Make /tmp writable.']],
  [/^KL_FILE$/, ['machine', 'Cannot write {}.', 'Free some space, or set KERNEL_LENS_HOME to another disk.']],
  [
    /^KL_ADDRESS_TAKEN$/,
    [
      'crash',
      "The capture's addresses are in use, and its memory cannot be moved.",
      'Run it again, or capture it again.',
      'address-clash',
    ],
  ],
  [/^KL_CALL_FAILED$/, ['launch', 'The call returned {}.', 'Check its arguments.']],
  [
    /^KL_CALL_NEEDS_12_4$/,
    ['machine', 'The driver is too old to record a host function.', 'Install one for CUDA 12.4 or later.'],
  ],
  [
    /^KL_CALL_UNSUPPORTED$/,
    ['input', 'The host function uses {}, which cannot be recorded.', LAUNCH_DIRECTLY],
  ],
  [
    /^KL_CALL_MISSING$/,
    ['input', 'The host function calls `{}`, which was not built with it.', LAUNCH_DIRECTLY],
  ],
  [
    /^KL_REPLAY_DIFFERS$/,
    [
      'input',
      'The recorded GPU work gives another output than the host function does, so the function does work that cannot be recorded.',
      LAUNCH_DIRECTLY,
    ],
  ],
  [
    /^KL_CALL_OUTDATED$/,
    [
      'launch',
      'The host function now launches `{}`, whose code is out of date.',
      'Benchmark it again, which builds the host code anew.',
      'outdated-build',
    ],
  ],
  [
    /^KL_SWAP_DIFFERS$/,
    [
      'launch',
      'Compiled alone, `{}` takes other parameters than its extension passes.',
      'Look for a type that depends on `__CUDA_ARCH__`, or on a header that only the build finds.',
    ],
  ],
  [
    /^KL_OTHER_RUNTIME$/,
    ['crash', 'The worker has another CUDA runtime loaded, {}.', 'Run it again, which starts a new worker.'],
  ],
  [
    /^KL_CALL_NOT_LOADED$/,
    [
      'machine',
      'The call cannot be loaded: {}.',
      'Put the folder of the library that it needs on LD_LIBRARY_PATH.',
    ],
  ],
  [
    /SYSTEM_|NOT_INITIALIZED|COMPAT_NOT/,
    ['machine', 'The driver cannot start: {}.', 'Check `nvidia-smi`. A new driver needs a reboot.'],
  ],
  [
    /DEVICE_UNAVAILABLE/,
    ['machine', 'Another process holds the GPU exclusively.', 'Wait for it, or pick another GPU.'],
  ],
  [
    /INVALID_IMAGE|PTX_VERSION/,
    ['machine', 'The driver cannot load code from this toolkit: {}.', NEWER_DRIVER],
  ],
  [
    /NO_BINARY_FOR_GPU/,
    [
      'input',
      'The kernel was compiled for another architecture than this GPU has.',
      'Remove the architecture from the settings and flags.',
    ],
  ],
  [
    /OUT_OF_MEMORY/,
    [
      'launch',
      'The GPU is out of memory: {}.',
      'Use smaller buffers. Each one that the kernel overwrites is kept twice.',
      'gpu-full',
    ],
  ],
  [
    /COOPERATIVE_LAUNCH_TOO_LARGE/,
    ['launch', 'The cooperative grid cannot all be resident at once.', 'Use fewer blocks.'],
  ],
  [
    /CLUSTER_SIZE/,
    [
      'launch',
      'The GPU refused the cluster size.',
      'Set `cluster` to at most 8 blocks, in a shape that divides the grid.',
    ],
  ],
  [
    /OUT_OF_RESOURCES/,
    ['launch', 'A block needs more registers or shared memory than an SM has.', 'Use a smaller block.'],
  ],
  [
    /ILLEGAL_ADDRESS|INVALID_ADDRESS_SPACE/,
    ['fault', 'The kernel accessed an illegal address.', CHECK_INDICES],
  ],
  [
    /MISALIGNED_ADDRESS/,
    [
      'fault',
      'The kernel accessed a misaligned address.',
      'Check vector loads and stores, and pointers passed with an offset.',
    ],
  ],
  [
    /_ASSERT$/,
    [
      'fault',
      'An assertion in the kernel failed.',
      'The log names it. Check the inputs that the annotation gives.',
    ],
  ],
  [
    /LAUNCH_TIMEOUT/,
    [
      'timeout',
      "The display's watchdog stopped the kernel.",
      'Use a smaller problem, or a GPU without a display.',
      'launch-timeout',
    ],
  ],
  [
    /LAUNCH_FAILED|ILLEGAL_INSTRUCTION|INVALID_PC|STACK_ERROR/,
    [
      'fault',
      'The kernel trapped or faulted ({}).',
      'Look for a trap, an overrun of shared memory, or a grid-wide sync without `cooperative = true`.',
    ],
  ],
];

/**
 * A driver cannot load code from a later major CUDA release. This explains that, as the driver's error does
 * not.
 */
export function tooNewFor(gpu: Gpu, what: string, version: string): Failure | undefined {
  if (parseInt(version) <= Math.floor(gpu.driverCudaVersion / 1000)) return undefined;
  return new Failure(
    'machine',
    `${what} is of CUDA ${version}, and the driver is for CUDA ${driverCudaText(gpu)}.`,
    NEWER_DRIVER,
  );
}

/** Words an error of the native core, given its code and message. */
export function explainNativeError(code: string, message: string): Failure {
  const fallback: Wording = /cu(?:Init|Device\w+)$/.test(message)
    ? ['machine', `The driver reported ${code}: {}.`, 'Check `nvidia-smi`.']
    : ['launch', `The driver reported ${code}: {}.`, 'Check the launch in the annotation.'];
  const [kind, cause, remedy, problemCode] = WORDINGS.find(([codes]) => codes.test(code))?.[1] ?? fallback;
  const detail = kind === 'fault' ? message.replace(/ in cu\w+$/, '') : message;
  return new Failure(
    kind,
    cause.replace('{}', () => detail),
    remedy,
    problemCode,
  );
}
