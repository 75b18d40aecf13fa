// A launch as a program made it. Its memory lies in files beside the record: see `fileOf`.
import * as z from 'zod/mini';
import { array, boolean, number, object, optional, string } from 'zod/mini';
import { geometrySchema } from '../launch/plan';

export const CAPTURE_VERSION = 1;
/** Twice what CUDA allows for all of a kernel's parameters. */
export const MAX_PARAMETER_BYTES = 1 << 16;

const count = z.int().check(z.gte(0));
/** In decimal. */
const addressSchema = string().check(z.regex(/^\d{1,20}$/));
const uint32 = z.uint32();
const sizes = z.tuple([uint32, uint32, uint32]);

const savedAllocationSchema = object({
  address: addressSchema,
  sizeBytes: count,
  /** The contents of `pinned` and `managed` memory are not saved. */
  kind: z.enum(['device', 'virtual', 'variable', 'pinned', 'managed']),
  symbol: optional(string()),
  /** For each allocation that this one seems to point into, the offset of the first such pointer. */
  pointers: array(object({ at: count, allocation: count })),
  /**
   * Whether a pointer points into the middle of the allocation, which suggests that it holds several buffers.
   */
  hasInnerPointer: boolean(),
  /** Whether a variable still had the value that its module initialised it with. */
  isInitial: boolean(),
  isWritten: boolean(),
  /** Whether repeating the launch on the same inputs left different contents in the allocation. */
  varies: boolean(),
});
export type SavedAllocation = z.infer<typeof savedAllocationSchema>;

/** What native/inject writes. */
export const savedLaunchSchema = z
  .extend(geometrySchema, {
    grid: sizes,
    block: sizes,
    sharedBytes: uint32,
    cluster: optional(sizes),
    /** The kernel's symbol, demangled. */
    signature: string(),
    /** Each parameter's bytes, in hexadecimal. */
    parameters: array(string().check(z.maxLength(2 * MAX_PARAMETER_BYTES), z.regex(/^(?:[\da-f]{2})*$/i))),
    carveoutPercent: optional(number()),
    /** The launch attributes that a replay leaves out, as values of CUlaunchAttributeID. */
    otherAttributes: array(number()),
    /** Whether the kernel's module was seen. If not, none of its variables is saved. */
    hasVariables: boolean(),
    /** Whether a library with a pool of memory, such as PyTorch's caching allocator, was in use. */
    isSuballocated: boolean(),
    /** False if the launch failed in the program. */
    hasResult: boolean(),
    allocations: array(savedAllocationSchema),
    /** The tensor maps among the parameters and in the saved memory, with what each covers. */
    tensorMaps: optional(
      array(
        object({
          hex: string().check(z.regex(/^[\da-f]{256}$/i)),
          address: addressSchema,
          sizeBytes: number(),
        }),
      ),
    ),
  })
  .check(
    z.refine(
      ({ allocations }) =>
        allocations.every(({ pointers }) =>
          pointers.every(({ allocation }) => allocation < allocations.length),
        ),
      { path: ['allocations'] },
    ),
  );
export type SavedLaunch = z.infer<typeof savedLaunchSchema>;

const declaredSchema = array(object({ name: optional(string()), type: string() }));

export const captureRecordSchema = object({
  version: z.literal(CAPTURE_VERSION),
  file: string(),
  /** The kernel's name, with its namespaces. */
  kernel: string(),
  createdAt: string(),
  /** The command that ran the program. Empty if the file's own `main` was run. */
  command: array(string()),
  /** The source whose `main` was built and run, if that is not the kernel's file. */
  main: optional(string()),
  /** The arguments for the `main`. */
  args: array(string()),
  workingFolder: string(),
  /** Which of the kernel's launches was captured, counting from 1. */
  number: number(),
  /** The kernel's parameters, as the source declared them at the time of the capture. */
  declared: declaredSchema,
  /**
   * The fields of each type that the captured bytes depend on, by type name. Absent if they could not be
   * read.
   */
  definitions: optional(z.record(string(), declaredSchema)),
  launch: savedLaunchSchema,
});
export type CaptureRecord = z.infer<typeof captureRecordSchema>;

export interface Capture extends CaptureRecord {
  readonly folder: string;
  readonly sizeBytes: number;
}

export function fileOf({ folder }: Capture, allocation: number, stage: 'input' | 'result' | 'rerun'): string {
  return `${folder}/${allocation}.${stage}`;
}

export const isSaved = ({ kind }: SavedAllocation): boolean =>
  ['device', 'virtual', 'variable'].includes(kind);

/**
 * The index of the allocation that holds an address, or else of the one that ends there. -1 if there is none.
 */
export function allocationAt(
  allocations: readonly Pick<SavedAllocation, 'address' | 'sizeBytes'>[],
  address: bigint,
): number {
  const offsets = allocations.map((each) => Number(address - BigInt(each.address)));
  const holder = allocations.findIndex(
    ({ sizeBytes }, i) => (offsets[i] ?? -1) >= 0 && (offsets[i] ?? 0) < sizeBytes,
  );
  const ending = allocations.findIndex(({ sizeBytes }, i) => offsets[i] === sizeBytes);
  return holder < 0 ? ending : holder;
}

export function viewOf(hex: string): DataView {
  return new DataView(Uint8Array.from(hex.match(/../g) ?? [], (byte) => parseInt(byte, 16)).buffer);
}

/** The aligned eight-byte values in a parameter that point into an allocation. */
export function pointersIn(
  hex: string,
  allocations: readonly SavedAllocation[],
): { at: number; allocation: number; offsetBytes: number }[] {
  const view = viewOf(hex);
  return Array.from({ length: Math.floor(view.byteLength / 8) }, (_, i) => 8 * i).flatMap((at) => {
    const address = view.getBigUint64(at, true);
    const allocation = allocationAt(allocations, address);
    const target = allocations[allocation];
    return target ? [{ at, allocation, offsetBytes: Number(address - BigInt(target.address)) }] : [];
  });
}
