// Keeps a long sweep's samples on disk, so that its memory does not grow with them.
import { randomUUID } from 'node:crypto';
import { close, openSync, readSync, unlinkSync, writeSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Timing } from '../../core/result/result';

/** A sweep's first samples stay in memory, so that most sweeps need no file. */
const SAMPLES_IN_MEMORY = 100_000;

interface Place {
  readonly file: SampleFile;
  readonly offsetBytes: number;
  readonly count: number;
}

const places = new WeakMap<Timing, Place>();

/** A file stays open for as long as any timing has its samples there. */
const openFiles = new FinalizationRegistry<number>((descriptor) => close(descriptor, () => undefined));

function readSamples(this: Timing): number[] {
  const place = places.get(this);
  if (!place) throw new Error('The timing has no samples on disk.');
  return place.file.read(place);
}

export class SampleFile {
  private descriptor: number | undefined;
  private sizeBytes = 0;

  constructor(
    private readonly folder = tmpdir(),
    private roomInMemory = SAMPLES_IN_MEMORY,
  ) {}

  /**
   * Afterwards `samplesUs` is read from the file at each use. The timing is changed in place, since several of a
   * point's stages hold it. If the disk refuses the samples, they stay in memory.
   */
  moveOut(timing: Timing): void {
    if (places.has(timing)) return;
    this.roomInMemory -= timing.samplesUs.length;
    if (this.roomInMemory >= 0) return;
    const samples = Float64Array.from(timing.samplesUs);
    if (!this.append(samples)) return;
    places.set(timing, { file: this, offsetBytes: this.sizeBytes, count: samples.length });
    this.sizeBytes += samples.byteLength;
    Object.defineProperty(timing, 'samplesUs', { enumerable: true, get: readSamples });
  }

  read({ offsetBytes, count }: Place): number[] {
    const samples = new Float64Array(count);
    const readBytes = readSync(this.open(), samples, 0, samples.byteLength, offsetBytes);
    if (readBytes < samples.byteLength) throw new Error("The file with the sweep's samples is cut short.");
    return Array.from(samples);
  }

  private append(samples: Float64Array): boolean {
    try {
      return writeSync(this.open(), samples, 0, samples.byteLength, this.sizeBytes) === samples.byteLength;
    } catch {
      return false;
    }
  }

  /** The file loses its name at once, so it disappears with the process, however that ends. */
  private open(): number {
    if (this.descriptor !== undefined) return this.descriptor;
    const path = join(this.folder, `kernel-lens-samples-${randomUUID()}`);
    this.descriptor = openSync(path, 'wx+', 0o600);
    openFiles.register(this, this.descriptor);
    unlinkSync(path);
    return this.descriptor;
  }
}
