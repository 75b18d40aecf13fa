// Holds a launch's outputs and the expected outputs, until the next ones are collected.
import { isFloat, scalarBytes } from '../core/compile/scalars';
import type { Lanes, NamedLanes } from '../core/launch/plan';
import type { Differences, Dither, Part, PartRequest, Totals } from '../core/protocol/outputs';
import { addon, NATIVE_SCALARS, type GpuHandle, type Region, type Work } from './addon';
import { surveyOf, type LiveBuffer, type Regions } from './buffers';
import { ComparedPart, type Versions } from './comparing';

/** The code that is run again to see how far its output moves. */
export interface Repeated {
  readonly work: Work;
  readonly buffers: readonly LiveBuffer[];
  readonly gave: 'actual' | 'expected';
}

/**
 * The lanes of a fresh buffer that can be dithered. Floats that are all whole numbers may be labels or a
 * mask, which have no rounding.
 */
function fractionsIn(gpu: GpuHandle, buffer: LiveBuffer): Lanes[] {
  const { scalar, elementBytes, fill } = buffer.allocation;
  if (scalar)
    return surveyOf(gpu, buffer).fractionCount > 0
      ? [{ scalar, offsetBytes: 0, lanes: elementBytes / scalarBytes(scalar) }]
      : [];
  const runs = fill.kind === 'generated' ? fill.runs : [];
  return runs
    .filter(({ pattern }) => pattern === 'uniform' || pattern === 'normal')
    .filter((run) => isFloat(run.scalar));
}

function ditherBuffer(gpu: GpuHandle, buffer: LiveBuffer, { seed, mantissaBits }: Dither): void {
  const strideBytes = buffer.allocation.elementBytes;
  for (const { scalar, offsetBytes, lanes } of fractionsIn(gpu, buffer)) {
    const layout = { strideBytes, offsetBytes, lanes, scalar: NATIVE_SCALARS[scalar] };
    addon.dither(gpu, buffer.region, { ...layout, mantissaBits, seed: seed * 2 ** 16 + offsetBytes });
  }
}

export class Collected {
  private readonly entries: { compared: ComparedPart; source: Region }[] = [];
  /** Copies of the buffers that are filled from a file, since reading the file again takes far longer. */
  private readonly loaded = new Map<LiveBuffer, Region>();

  constructor(
    private readonly gpu: GpuHandle,
    private readonly memory: Regions,
    private readonly repeated: Repeated,
    private readonly variant: number,
  ) {}

  get parts(): Part[] {
    return this.entries.map(({ compared }) => compared.part);
  }

  /** `source` is where the repeated code leaves this output. */
  add(versions: Versions, parts: readonly NamedLanes[], source: Region): void {
    for (const lanes of parts)
      this.entries.push({ compared: new ComparedPart(this.gpu, versions, lanes), source });
  }

  compare({ index, limits }: PartRequest): Differences {
    return this.entryAt(index).compared.compare(limits);
  }

  redo(parts: readonly PartRequest[], dither: Dither | undefined): Totals[] {
    const { gpu, memory } = this;
    const { work, buffers, gave } = this.repeated;
    for (const [i, buffer] of buffers.entries()) {
      this.refill(buffer);
      if (dither) ditherBuffer(gpu, buffer, { ...dither, seed: dither.seed * 2 ** 16 + i });
    }
    addon.runOnce(gpu, work);
    return parts.map(({ index, limits }) => {
      const { compared, source } = this.entryAt(index);
      return compared.noteMovement(source, gave, limits, memory);
    });
  }

  private refill(buffer: LiveBuffer): void {
    const copy = this.loaded.get(buffer);
    if (copy) return addon.copy(this.gpu, copy, buffer.region);
    buffer.refill(this.variant);
    if (['file', 'saved'].includes(buffer.allocation.fill.kind))
      this.loaded.set(buffer, this.memory.copyOf(buffer.region));
  }

  private entryAt(index: number): (typeof this.entries)[number] {
    const entry = this.entries[index];
    if (!entry) throw new Error(`There is no part ${index}.`);
    return entry;
  }
}
