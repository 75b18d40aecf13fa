// Describes a tuning's progress in the terms of a sweep.
import type { Result } from '../../core/result/result';
import { timeUs } from '../../core/sweep/points';
import type { Axis } from '../../core/sweep/sweep';
import { effectsOf } from '../../core/tuning/effects';
import type { Lead } from '../../core/tuning/tuning';
import type { PointRecord } from '../sweep/points';
import type { Opening } from './opening';
import type { ProblemTuning } from './problemTuning';

/** `indices` gives each point's place in the results. */
export function leadOf(
  tuning: ProblemTuning,
  { areProblemsKnown }: Opening,
  indices: ReadonlyMap<PointRecord, number>,
): Lead {
  const { leader, isFinal, rejected, times } = tuning;
  const { axes, problem, start } = tuning.request;
  const at = Object.entries(start.point.result.point?.at ?? {});
  const leaderUs = (leader && timeUs(leader.point.result)) ?? Infinity;
  return {
    problem: Object.fromEntries(at.filter((_, axis) => areProblemsKnown && problem.has(axis))),
    start: indices.get(start.point) ?? 0,
    leader: leader && indices.get(leader.point),
    isFinal,
    isUnsearched: tuning.timed.size === 0 || undefined,
    rejectedCount: [...rejected.values()].filter((us) => us < leaderUs).length,
    effects: leader && isFinal ? effectsOf(axes.names, leader.combination, [...times.values()]) : [],
  };
}

/** Each axis with the values that have been tried, in the order written. */
export function triedAxes({ axes, problems, areProblemsKnown }: Opening, results: readonly Result[]): Axis[] {
  return axes.names.map((name, axis) => {
    const order = axes.values[axis] ?? [];
    const tried = new Set(results.flatMap(({ point }) => point?.at[name] ?? []));
    const values = [...tried].sort((a, b) => order.indexOf(a) - order.indexOf(b));
    return { name, values, setsProblem: areProblemsKnown && (problems[0]?.has(axis) ?? false) };
  });
}
