// Reads a kernel, and the functions that it calls, out of a PTX module.
import { bodyAt } from '../compile/ptx';
import type { Place } from '../result/failure';
import { unescapePath, type Instruction } from './listing';

const DEFINITION = /^(?:\.\w+ +)*\.(?:entry|func) +(?:\([^)]*\) *)?([\w$]+)[^;{]*\{/gm;
const LOCATION = /^\s*\.loc\s+(\d+) (\d+) (\d+)(?:.*inlined_at (\d+ \d+ \d+))?/;
/** Triton names the callers in a comment. */
const CALLER = /@\[ *(\S+?):(\d+):\d+/g;
const NOISE = /^\s*(?:\/\/.*|\$L__(?:tmp|func_(?:begin|end))\d+:)?\s*$/;

export function ptxInstructions(ptx: string, symbol: string): Instruction[] {
  const files = new Map(
    Array.from(ptx.matchAll(/^\s*\.file\s+(\d+) "((?:[^"\\]|\\.)*)"/gm), ([, index = '', path = '']) => [
      index,
      unescapePath(path),
    ]),
  );
  const functions = new Map(
    Array.from(ptx.matchAll(DEFINITION), ({ 0: head, 1: name = '', index }) => [
      name,
      `${head}${bodyAt(ptx, index + head.length)}}`,
    ]),
  );
  const reached = new Set([symbol]);
  for (const name of reached)
    for (const [word] of (functions.get(name) ?? '').matchAll(/[\w$]+/g))
      if (functions.has(word)) reached.add(word);

  const pathNamed = (name: string): string =>
    [...files.values()].find((path) => path.endsWith(`/${name}`)) ?? name;
  return [...reached].flatMap((name) => {
    const chains = new Map<string, Place[]>();
    let places: Place[] = [];
    return (functions.get(name) ?? '').split('\n').flatMap((text): Instruction[] => {
      const [, file, line = '', column = '', inlinedAt] = LOCATION.exec(text) ?? [];
      if (file === undefined)
        return NOISE.test(text)
          ? []
          : [
              {
                text: text
                  // An older NVRTC does not restart its call numbers for each compile, so they would differ
                  // in a diff.
                  .replace(/\/\/ callseq .*/, '')
                  .trimEnd()
                  .replace(/^\t/, '    ')
                  .replace(/\s*\t\s*/g, ' '),
                places,
              },
            ];
      const [callerFile = '', callerLine] = inlinedAt?.split(' ') ?? [];
      const callers =
        inlinedAt === undefined
          ? Array.from(text.matchAll(CALLER), ([, path = '', at]) => ({
              file: pathNamed(path),
              line: Number(at),
            }))
          : (chains.get(inlinedAt) ?? [{ file: files.get(callerFile) ?? '', line: Number(callerLine) }]);
      places = [{ file: files.get(file) ?? '', line: Number(line) }, ...callers];
      chains.set(`${file} ${line} ${column}`, places);
      return [];
    });
  });
}
