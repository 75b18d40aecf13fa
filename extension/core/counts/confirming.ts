// Decides whether an instrumented copy did the same work as the kernel, from their outputs.
import type { Scalar } from '../compile/scalars';
import type { OutputSample } from '../protocol/counting';

/** Atomics, the order of the device's heap, and what a kernel learns of the time or of its place on the GPU. */
const VARIES_BY_DESIGN =
  /\b(?:atom|red|cp\.reduce|multimem)\.|\bmalloc\b|%(?:clock|globaltimer|smid|warpid|gridid)/;

/** Whether identical launches may give different outputs although the code is right. */
export const variesByDesign = (ptx: string): boolean => VARIES_BY_DESIGN.test(ptx);

/** ptxas may fuse other multiplications and additions in the copy, and atomics may come in another order. */
const RELATIVE_ERRORS: Partial<Record<Scalar, number>> = {
  f64: 1e-9,
  f32: 1e-4,
  f16: 1e-2,
  bf16: 5e-2,
  e4m3: 0.1,
  e5m2: 0.1,
};

function isClose(real: OutputSample, copy: OutputSample | undefined): boolean {
  if (real.digest === copy?.digest) return true;
  const allowed = real.scalar && RELATIVE_ERRORS[real.scalar];
  if (!allowed || real.values.length !== copy?.values.length) return false;
  let [errors, squares] = [0, 0];
  for (const [i, value] of real.values.entries()) {
    const other = copy.values[i] ?? null;
    if ((value === null) !== (other === null)) return false;
    errors += ((value ?? 0) - (other ?? 0)) ** 2;
    squares += (value ?? 0) ** 2;
  }
  return errors <= allowed ** 2 * squares;
}

export const AGREEMENTS = ['same', 'other values', 'other buffers'] as const;

export function agreementOf(
  real: readonly OutputSample[],
  copy: readonly OutputSample[],
): (typeof AGREEMENTS)[number] {
  if (real.length !== copy.length) return 'other buffers';
  return real.every((each, i) => isClose(each, copy[i])) ? 'same' : 'other values';
}
