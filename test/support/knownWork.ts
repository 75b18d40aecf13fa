// Launches whose operations and bytes are worked out by hand.
import { join } from 'node:path';
import { ROOT } from '../../scripts/project';
import { fixture, type BenchOptions } from './bench';

export interface KnownWork extends Pick<BenchOptions, 'nth' | 'set'> {
  file: string;
  kernel: string;
  work: { flops: number; readBytes: number; writtenBytes: number };
}

const MIB = 2 ** 20;
const known =
  (file: string) =>
  (kernel: string, flops: number, readBytes: number, writtenBytes: number, more = {}): KnownWork => ({
    file,
    kernel,
    work: { flops, readBytes, writtenBytes },
    ...more,
  });
const cuda = known(fixture('knownWork.cu'));
const triton = known(fixture('python/known_work.py'));
const pattern = known(join(ROOT, 'examples/patterns.cu'));
const sgemm = (kernel: string) =>
  known(join(ROOT, 'examples/sgemm.cu'))(kernel, 2 * 1024 ** 3, 8 * MIB, 4 * MIB, { set: ['n=1024'] });

export const KNOWN_WORK = [
  cuda('saxpy', 2e6, 8e6, 4e6),
  cuda('part_only', 2 ** 19, 16 * MIB, 2 * MIB),
  cuda('packed', 4 * MIB, 8 * MIB, 4 * MIB),
  // A block has 255 additions in its tree, and one atomic.
  cuda('total', MIB, 4 * MIB + 32, 32),
  cuda('called', 33 * 2 ** 16, 4 * MIB + 64, MIB / 2),
  cuda('local_array', 64 * 2 ** 18, MIB, MIB),
  cuda('copied_async', 0, 4 * MIB, 8 * MIB),
  cuda('wmma_direct', 2 * 512 ** 3, MIB, MIB),
  cuda('mma_staged', 4096 * 4 * 2 * 16 * 8 * 16, 8 * MIB, 2 * MIB),
  cuda('copied_in_bulk', MIB, 4 * MIB, 4 * MIB),
  cuda('copied_by_map', 0, 3 * 100 * 200 * 4, 3 * 100 * 200 * 4),
  pattern('copy_strided', 0, 64 * MIB, 64 * MIB),
  pattern('transpose', 0, 64 * MIB, 64 * MIB, { nth: 0 }),
  pattern('transpose', 0, 64 * MIB, 64 * MIB, { nth: 1 }),
  ...['sgemm_naive', 'sgemm_tiled', 'sgemm_registers', 'sgemm_vectorized'].map(sgemm),
  // The lanes that are masked off still do the arithmetic.
  triton('masked', 4 * MIB, 4 * MIB, 4 * MIB),
  triton('added_atomically', 2 ** 18, MIB + 4096, 4096),
  triton('matmul', 2 * 2048 ** 3, 16 * MIB, 8 * MIB),
  triton('matmul_by_maps', 2 * 2048 ** 3, 16 * MIB, 8 * MIB),
  triton('copied_by_own_maps', 0, 4e6, 4e6),
];
