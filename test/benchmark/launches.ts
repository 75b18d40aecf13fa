// Launches of test/fixtures/reference.cu, as each timer is told of them.
import { fixture } from '../support/bench';

export const REFERENCE = fixture('reference.cu');

export interface Launch {
  kernel: 'empty' | 'spin' | 'saxpy' | 'transpose' | 'matmul';
  /** Microseconds for `spin`, and `n` for the others. */
  size: number;
  block?: number;
}

export const spin = (us: number): Launch => ({ kernel: 'spin', size: us });
export const saxpy = (power: number, block = 256): Launch => ({ kernel: 'saxpy', size: 2 ** power, block });
export const TRANSPOSE: Launch = { kernel: 'transpose', size: 4096 };
export const MATMUL: Launch = { kernel: 'matmul', size: 1024 };

/** For `--set`. */
export const settingOf = ({ kernel, size }: Launch) => `${kernel === 'spin' ? 'us' : 'n'}=${size}`;

/** For ncu_target.cu and other_timers.py. */
export const argumentOf = ({ kernel, size, block = 256 }: Launch) => `${kernel}:${size}:${block}`;

export const nameOf = ({ kernel, size }: Launch) =>
  `${kernel} ${kernel === 'saxpy' ? `2^${Math.log2(size)}` : size}`;
