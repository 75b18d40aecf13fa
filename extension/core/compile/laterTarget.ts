// Notices code that compiles for a target only because a library puts a failing assertion in its place.
import type { Warning } from '../result/result';
import { stringsUsedBy } from './ptx';

/** Warns if the kernel holds an `assert(0 && "...")` whose text names a later architecture. */
export function laterTargetWarnings(ptx: string, symbol: string, arch: string): Warning[] {
  if (!ptx.includes('__assertfail')) return [];
  for (const text of stringsUsedBy(ptx, symbol)) {
    const said = /^(?:0|false) && "(.*)"$/s.exec(text)?.[1] ?? '';
    const [, number, suffix = ''] =
      /(?<![a-z])sm_?(\d{2,3})([af]?)(?![a-z\d])/i.exec(
        // The name of a macro that is missing has the suffix, which that of an instruction lacks.
        /\w+_ENABLED/.exec(said)?.[0] ?? said,
      ) ?? [];
    const needed = `sm_${number ?? ''}${suffix.toLowerCase()}`;
    const own = Number(/\d+/.exec(arch)?.[0]);
    if (Number(number) > own || (Number(number) === own && suffix !== '' && !/[af]$/.test(arch)))
      return [
        {
          kind: 'needs-later-target',
          message: `The kernel needs ${needed}. For ${arch}, part of it is an assertion that always fails: "${said}".`,
          remedy: `Run it on such a GPU, or inspect it with the architecture set to ${needed}.`,
        },
      ];
  }
  return [];
}
