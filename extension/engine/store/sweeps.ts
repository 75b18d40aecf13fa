// Keeps each kernel's last sweep.
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { gunzip, gzip } from 'node:zlib';
import type { Owner } from '../../core/history/record';
import { viewSchema, type View } from '../../core/protocol/panel';
import { Failure } from '../../core/result/failure';
import { formatBytes } from '../../core/result/format';
import { KEPT_SWEEP_VERSION, keptSweepSchema, type KeptSweep } from '../../core/sweep/kept';
import { homeFolder, type Environment } from '../system/environment';
import { Cache, digestOf } from './cache';

const VIEW = 'sweep.json.gz';
/** `sweepBytes` is the size of one sweep's JSON, and `allBytes` that of all the packed files. */
const LIMITS = { sweepBytes: 64 << 20, allBytes: 256 << 20, count: 200 };

const keyOf = ({ file, kernel, nth, case: name }: Owner): string => digestOf([file, kernel, nth, name]);

export class KeptSweeps {
  private readonly entries: Cache;

  constructor(
    environment: Environment,
    private readonly limits = LIMITS,
  ) {
    this.entries = new Cache(homeFolder(environment, 'data', 'sweeps'));
  }

  /** A damaged record, or one of another release, counts as missing. */
  find(owner: Owner): KeptSweep | undefined {
    return this.entries.read(keyOf(owner), keptSweepSchema)?.record;
  }

  async read(owner: Owner): Promise<View> {
    try {
      const packed = await readFile(join(this.entries.entryFolder(keyOf(owner)), VIEW));
      const text = await promisify(gunzip)(packed, { maxOutputLength: this.limits.sweepBytes });
      return viewSchema.parse(JSON.parse(text.toString()));
    } catch {
      throw new Failure(
        'input',
        `The last sweep of ${owner.kernel} is deleted or damaged.`,
        'Sweep it again.',
      );
    }
  }

  /** Makes the sweep the last one of each of its kernels, and deletes those that were used longest ago. */
  async keep(view: View, kernels: readonly (readonly [Owner, KeptSweep])[]): Promise<void> {
    const { entries, limits } = this;
    const text = JSON.stringify(view);
    if (Buffer.byteLength(text) > limits.sweepBytes)
      throw new Failure(
        'input',
        `The sweep is not kept, since it takes over ${formatBytes(limits.sweepBytes)}.`,
        'Export it to keep it.',
      );
    const packed = await promisify(gzip)(text);
    for (const [owner, kept] of kernels)
      await entries.withScratch(async (scratch) => {
        await writeFile(join(scratch, VIEW), packed);
        entries.publish(scratch, keyOf(owner), { version: KEPT_SWEEP_VERSION, ...kept });
      });
    entries.prune(limits.count, limits.allBytes);
  }
}
