// How far a kernel's time follows from where its buffers lie.
import { readFileSync } from 'node:fs';
import type { Bench } from '../support/bench';
import { printTable, timeOf } from './figures';
import { REFERENCE } from './launches';

const PLACES = 12;
/** A page of the GPU's memory, in floats. */
const PAGE = (2 << 20) / 4;

const IN_ONE_POOL = `at = 0; pool = rand(2 * n + ${PLACES * PAGE})
// @bench saxpy<<<cdiv(n, 256), 256>>>(n, 0.001f, pool + at, pool + at + n)`;

/** Moves saxpy's two vectors through one allocation, a page at a time, and for a control leaves them still. */
export async function placement(bench: Bench): Promise<void> {
  const text = readFileSync(REFERENCE, 'utf8').replace(/saxpy<<<.*/, IN_ONE_POOL);
  const extremes = async (power: number, step: number) => {
    const times = [];
    for (let place = 0; place < PLACES; place++) {
      const set = [`n=1<<${power}`, `at=${place * step}`];
      times.push(timeOf(await bench.runText(text, { kernel: 'saxpy', set, settings: { memcheck: false } })));
    }
    return [Math.min(...times), Math.max(...times)];
  };
  const rows = [];
  for (const power of [20, 22])
    rows.push([`saxpy 2^${power}`, ...(await extremes(power, 0)), ...(await extremes(power, PAGE))]);
  printTable(
    `${PLACES} runs with the buffers in one place, and in as many places, in µs`,
    ['Kernel', 'Still, least', 'Still, most', 'Moved, least', 'Moved, most'],
    rows,
  );
}
