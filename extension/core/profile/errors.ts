// What Nsight Compute's log means, when it left no report.
import { Failure } from '../result/failure';

const KNOWN: readonly (readonly [pattern: RegExp, cause: string, remedy: string])[] = [
  [
    /driver resource was unavailable/,
    "Another tool holds the GPU's performance counters, or they are denied to this user.",
    'Stop any other profiler, and have DCGM paused with `dcgmi profile --pause`.',
  ],
  [
    /ERR_NVGPUCTRPERM/,
    "The driver denies this user the GPU's performance counters (ERR_NVGPUCTRPERM), as it does on most rented GPUs.",
    'Run as root, in a container with `--cap-add=SYS_ADMIN`, or have the host load the `nvidia` module with `NVreg_RestrictProfilingToAdminUsers=0`.',
  ],
  [
    /driver is not compatible|Failed to initialize the profiler|failed to connect to the CUDA driver/i,
    'Nsight Compute cannot work with this driver.',
    "Use the release that came with the driver's CUDA. A sandbox such as gVisor lets none read the counters.",
  ],
  [
    /Profiling is not supported|not supported on the underlying platform/,
    'Nsight Compute does not support this GPU or platform.',
    'Try a newer release. The log has its reason.',
  ],
];

/** Undefined if the log holds no error. */
export function explainLog(log: string): Failure | undefined {
  const errors = Array.from(log.matchAll(/^==ERROR== (.*)/gm), ([, text = '']) => text.trim());
  if (errors.length === 0) return undefined;
  const [, cause, remedy] = KNOWN.find(([pattern]) => errors.some((text) => pattern.test(text))) ?? [];
  return new Failure(
    'machine',
    cause ?? `Nsight Compute failed: ${errors[0]?.slice(0, 300) ?? ''}`,
    remedy ?? 'The log has more.',
    cause === undefined ? undefined : 'no-counters',
  );
}
