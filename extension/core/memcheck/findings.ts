import { formatCount, listWords, plural } from '../result/format';
import type { Finding } from '../result/result';
import type { StreamRace } from './log';
import type { Frame, SanitizerRecord } from './records';

export interface PlacedBuffer {
  readonly name: string;
  readonly address: bigint;
  readonly sizeBytes: number;
  readonly elementBytes: number;
  /** Absent for structs, and for a variable whose type is not known. */
  readonly scalar?: string | undefined;
  /**
   * Set for a tensor that was freed by the end. `given` means that the last launch was passed its address, in
   * the argument `name`. With `earlier`, `name` is the tensor's own name, or empty.
   */
  readonly freed?: 'earlier' | 'given' | undefined;
}

export interface FindingContext {
  readonly buffers: readonly PlacedBuffer[];
  /** Resolves a path in the tool's output to the user's own file. Undefined for a toolkit's header. */
  readonly ownFile: (path: string) => string | undefined;
  /** Where a finding goes when it has no line of the user's. */
  readonly kernel: { readonly file: string; readonly line: number };
}

/** Without padding, a write just past one buffer lands in the next and passes. */
export const PADDING_BYTES = 65_536;

/** An address that is further from a buffer than this and the buffer's size is not attributed to it. */
const NEAR_BYTES = 1n << 20n;

/** One finding for each source line and kind of error, worded from the record nearest its buffer. */
export function groupFindings(records: readonly SanitizerRecord[], context: FindingContext): Finding[] {
  const groups = new Map<string, SanitizerRecord[]>();
  for (const record of records) {
    if (record.frames.length === 0 && record.who === undefined) continue;
    const key = JSON.stringify([
      ownPlaces(record.frames, context)[0],
      record.direction,
      record.error,
      record.detail,
      record.addressContext?.isInHeap === true || freedBuffer(record, context.buffers) !== undefined,
    ]);
    const group = groups.get(key) ?? [];
    groups.set(key, group);
    group.push(record);
  }
  const distance = (record: SanitizerRecord): number =>
    Number(nearestBuffer(record, context.buffers)?.distance ?? 0);
  const races = new Set<string>();
  return [...groups.values()].flatMap((group) => {
    const record = group.reduce((best, other) => (distance(other) < distance(best) ? other : best));
    const [place, ...callers] = ownPlaces(record.frames, context);
    const racingAccesses = group
      .flatMap(({ racingAccesses: list }) => list)
      .flatMap(({ direction, frames }) =>
        ownPlaces(frames, context)
          .slice(0, 1)
          .map(({ file, line }) => ({ file, line, note: direction })),
      );
    // The tool reports a race from each of its two sides.
    const own = `${place?.file ?? ''}:${place?.line ?? 0} ${record.direction ?? ''}`;
    const pairs = racingAccesses.map(({ file, line, note }) =>
      [own, `${file}:${line} ${note}`].sort().join(),
    );
    if (pairs.length > 0 && pairs.every((pair) => races.has(pair))) return [];
    for (const pair of pairs) races.add(pair);
    const sentence =
      racingAccesses.length > 0 ? describeRace(record, racingAccesses) : describe(record, context.buffers);
    return {
      file: place?.file ?? context.kernel.file,
      line: place?.line ?? context.kernel.line,
      message: `${sentence}${record.who ? `, in ${record.who}` : ''}${place ? '' : ', at an unknown line'}.`,
      count: group.length,
      related: [
        ...callers.map(({ file, line, func }) => ({ file, line, note: `called from ${func}` })),
        ...racingAccesses.map((other) => ({ ...other, note: `the racing ${other.note}` })),
      ],
    };
  });
}

/** The findings for stream races. The tool gives them no thread and no line, so they go to the kernel. */
export function streamFindings(races: readonly StreamRace[], { kernel }: FindingContext): Finding[] {
  const counts = new Map<string, number>();
  for (const { kind, sizeBytes } of races) {
    const memory = `an allocation of ${plural(sizeBytes, 'byte')}`;
    const message = {
      'Use-after-free': `Use after free: ${memory} is used, and nothing orders that before its \`cudaFreeAsync\`.`,
      'Use-before-alloc': `Use before allocation: ${memory} is used, and nothing orders that after its \`cudaMallocAsync\`.`,
      'Free-before-alloc': `Free before allocation: ${memory} is freed, and nothing orders that after its \`cudaMallocAsync\`.`,
    }[kind];
    counts.set(message, (counts.get(message) ?? 0) + 1);
  }
  return Array.from(counts, ([message, count]) => ({ ...kernel, message, count, related: [] }));
}

function ownPlaces(
  frames: readonly Frame[],
  { ownFile }: FindingContext,
): { file: string; line: number; func: string }[] {
  return frames.flatMap(({ file: path, line, func }) => {
    const file = path === undefined ? undefined : ownFile(path);
    return file === undefined || line === undefined ? [] : [{ file, line, func }];
  });
}

/**
 * The freed buffer that an access hit. Freed memory is reused, so near a live allocation a freed buffer is
 * named only if the launch was passed its dangling address.
 */
function freedBuffer(
  { address, error, addressContext }: SanitizerRecord,
  buffers: readonly PlacedBuffer[],
): PlacedBuffer | undefined {
  if (address === undefined || error !== 'out of bounds') return undefined;
  const holding = buffers.filter(
    (buffer) => buffer.address <= address && address < buffer.address + BigInt(buffer.sizeBytes),
  );
  const isBesideLive = (addressContext?.distanceBytes ?? Infinity) < PADDING_BYTES;
  return (
    holding.find(({ freed }) => freed === 'given') ??
    (isBesideLive ? undefined : holding.find(({ freed }) => freed === 'earlier'))
  );
}

function nearestBuffer(
  { address, detail }: SanitizerRecord,
  buffers: readonly PlacedBuffer[],
): { buffer: PlacedBuffer; distance: bigint } | undefined {
  if (address === undefined || (detail !== undefined && detail !== '__global__')) return undefined;
  return buffers
    .filter(({ freed }) => freed === undefined)
    .map((buffer) => {
      const offset = address - buffer.address;
      const size = BigInt(buffer.sizeBytes);
      return { buffer, distance: offset < 0n ? -offset : offset >= size ? offset - size : 0n };
    })
    .filter(({ buffer, distance }) => distance <= NEAR_BYTES + BigInt(buffer.sizeBytes))
    .sort((a, b) => Number(a.distance - b.distance))[0];
}

function describeRace({ direction = 'access' }: SanitizerRecord, racingAccesses: Finding['related']): string {
  const others = [...new Set(racingAccesses.map(({ note, line }) => `a ${note} at line ${line}`))];
  return `This ${direction} of shared memory races with ${listWords(others)}`;
}

function describe(record: SanitizerRecord, buffers: readonly PlacedBuffer[]): string {
  const { kind, text, detail, error, direction, address, sizeBytes = 0 } = record;
  const verb = { read: 'Reads', write: 'Writes', atomic: 'Atomically updates' }[
    direction ?? (kind === 'Initcheck' ? 'read' : '')
  ];
  if (verb === undefined || address === undefined)
    return detail ? `${text}: ${detail.toLowerCase()}` : text.replace(/\.$/, '').replace(' : ', ': ');

  const bytes = plural(sizeBytes, 'byte');
  const freed = freedBuffer(record, buffers);
  if (freed) {
    const access = `Use after free: ${verb.toLowerCase()} ${bytes}`;
    if (freed.freed === 'given') return `${access} through \`${freed.name}\`, whose tensor has been freed`;
    return `${access} of ${freed.name ? `\`${freed.name}\`, which` : 'a tensor that'} has been freed`;
  }
  // The tool reports a use after free and an overrun of the device heap in the same way.
  if (record.addressContext?.isInHeap)
    return `Use after free, or an overrun: ${verb.toLowerCase()} ${bytes} of the device heap at 0x${address.toString(16)}, outside every block that \`malloc\` or \`new\` holds`;

  const buffer = nearestBuffer(record, buffers)?.buffer;
  if (!buffer) {
    const space = detail === undefined ? 'memory' : `${detail.replaceAll('_', '')} memory`;
    const state = kind === 'Initcheck' ? 'uninitialised' : (error ?? 'invalid');
    return `${verb} ${bytes} of ${space} at 0x${address.toString(16)}, which is ${state}${address < 4096n && detail === '__global__' ? ' (a null pointer)' : ''}`;
  }

  const { name, elementBytes } = buffer;
  const count = buffer.sizeBytes / elementBytes;
  const index = Math.floor(Number(address - buffer.address) / elementBytes);
  const inBytes = elementBytes === 1 && buffer.scalar === undefined;
  const unit = inBytes ? 'byte' : 'element';
  const element = inBytes ? `byte ${index} of \`${name}\`` : `\`${name}[${index}]\``;
  if (kind === 'Initcheck') return `${verb} ${element}, which nothing has written`;
  if (error === 'misaligned') return `${verb} ${bytes} at ${element}, which is not aligned to ${bytes}`;
  if (index < 0) return `${verb} ${element}, ${formatCount(-index)} before its first ${unit}`;
  if (index >= count)
    return `${verb} ${element}, ${formatCount(index - count + 1)} past its ${plural(count, unit)}`;
  return `${verb} ${bytes} at ${element}, which runs past its ${plural(count, unit)}`;
}
