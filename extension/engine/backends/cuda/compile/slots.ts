/** Lets a number of tasks run at once, and the others in turn. Each gets the lowest free slot. */
export class Slots {
  private readonly free: number[];
  private readonly waiting: ((slot: number) => void)[] = [];

  constructor(count: number) {
    this.free = Array.from({ length: count }, (_, slot) => slot);
  }

  async use<Value>(task: (slot: number) => Promise<Value>): Promise<Value> {
    const slot = this.free.shift() ?? (await new Promise<number>((resolve) => this.waiting.push(resolve)));
    try {
      return await task(slot);
    } finally {
      const next = this.waiting.shift();
      if (next) next(slot);
      else this.free.splice(this.free.filter((other) => other < slot).length, 0, slot);
    }
  }
}
