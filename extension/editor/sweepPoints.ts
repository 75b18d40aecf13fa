import type { View } from '../core/protocol/panel';
import { Failure } from '../core/result/failure';
import { hasAxis, partsOf } from '../core/sweep/pointValues';
import type { Benchmark } from '../engine';

/** The benchmark with the values of a sweep's point. Those of `set` replace them, unless they are still axes. */
export function atPoint(
  benchmark: Benchmark,
  { values, instance }: NonNullable<View['point']>,
  set: readonly string[] = [],
): Benchmark {
  const byName = new Map([...values, ...set.filter((text) => !hasAxis(text))].map(partsOf));
  const gone = benchmark.case.launch && [...byName.keys()].find((name) => !benchmark.takesOverride(name));
  if (gone)
    throw new Failure('input', `The annotation no longer assigns ${gone}.`, 'Sweep the kernel again.');
  const overrides = [...byName].map(([name, value]) => `${name}=${value}`);
  return { ...benchmark.withOverrides(overrides), overrides, instance };
}
