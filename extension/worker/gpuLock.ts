import { closeSync, constants, fchmodSync, openSync } from 'node:fs';
import { Failure, messageOf } from '../core/result/failure';
import { addon, type GpuHandle } from './addon';

/** One measurement at a time on a GPU, across windows, terminals and users. Only its holder locks the clock. */
export class GpuLock {
  private descriptor: number | undefined;
  private isHeld = false;

  constructor(
    private readonly gpu: GpuHandle,
    private readonly uuid: string,
  ) {}

  tryAcquire(clockMhz: number): boolean {
    this.descriptor ??= this.open();
    this.isHeld = addon.tryLock(this.descriptor);
    try {
      if (this.isHeld) addon.holdClock(this.gpu, clockMhz, this.descriptor);
    } catch (error) {
      this.release();
      throw error;
    }
    return this.isHeld;
  }

  release(): void {
    if (this.descriptor === undefined) return;
    if (this.isHeld) addon.holdClock(this.gpu, 0, this.descriptor);
    closeSync(this.descriptor);
    [this.descriptor, this.isHeld] = [undefined, false];
  }

  /** Not in TMPDIR, which differs between the processes that must meet here. */
  private open(): number {
    const { O_RDONLY, O_CREAT, O_EXCL, O_NOFOLLOW, O_NONBLOCK } = constants;
    let lastError: unknown;
    for (const folder of ['/tmp', '/dev/shm']) {
      const path = `${folder}/kernel-lens-${this.uuid}.lock`;
      try {
        const created = openSync(path, O_RDONLY | O_CREAT | O_EXCL);
        fchmodSync(created, 0o444);
        return created;
      } catch {
        // It exists, most likely. Linux refuses O_CREAT on another user's file in /tmp.
      }
      try {
        return openSync(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
      } catch (error) {
        lastError = error;
      }
    }
    throw new Failure(
      'machine',
      `The GPU's lock file cannot be opened (${messageOf(lastError)}).`,
      'Make /tmp writable.',
    );
  }
}
