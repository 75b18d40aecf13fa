import type { CallPlan } from '../../../core/protocol/runner';
import {
  caseOfText,
  isReservedName,
  parsePythonOverride,
  variablesOf,
} from '../../../core/python/annotation';
import { fileKindOf } from '../../../core/source/fileKinds';
import { normaliseText } from '../../system/files';
import { rootOf } from '../../system/workspace';
import type { PythonBenchmark } from './benchmark';
import type { ReadyCall } from './prepared';

export function hasOwnLaunch({ kernel, case: target }: PythonBenchmark): boolean {
  return target.launch !== undefined || kernel.isReport;
}

export function planOf(benchmark: PythonBenchmark, folder: string): CallPlan {
  const { source, kernel, case: target, overrides = [], inference, capture, point } = benchmark;
  const { file, text, lines } = source;
  const { name, qualifiedName, language, isReport } = kernel;
  // A statement that stands in no file is placed at the kernel's line.
  const here = { line: lines.lineOf(kernel.nameSpan.start), column: 1 };
  const unsaved = [...source.unsaved].filter(([path]) => fileKindOf(path) && path !== file);
  return {
    source: {
      file,
      text,
      folder,
      unsaved: Object.fromEntries(unsaved.map(([path, buffer]) => [path, normaliseText(buffer, path)])),
    },
    kernel: {
      name,
      qualifiedName,
      language,
      isReport,
      firstLine: lines.lineOf(kernel.start),
      line: here.line,
    },
    statements: [
      ...caseOfText(inference?.annotation ?? '').statements.map((each) => ({
        text: each.text,
        ...here,
        rank: 'inferred' as const,
      })),
      ...target.statements.map((each) => {
        const { line, column } = lines.rangeOf(each);
        return {
          text: each.text,
          line,
          column,
          rank: each.caseName === undefined ? ('shared' as const) : ('case' as const),
        };
      }),
      ...overrides
        .map(parsePythonOverride)
        // An inferred launch has the new values in its text.
        .filter((each) => isReservedName(each.name) || variablesOf(target).includes(each.name))
        .map((each) => ({ text: `${each.name} = ${each.value}`, ...here, rank: 'override' as const })),
    ],
    project: [...new Set([rootOf(file, folder), folder])],
    isApproved: hasOwnLaunch(benchmark) || (capture?.isApproved ?? false),
    capture: capture?.folder,
    ...(benchmark.script && { isOfScript: true }),
    point: point && [...point],
  };
}

/** The plan with the configurations that the autotuner chose when it was timed. */
export const tunedPlanOf = ({ plan, observation }: ReadyCall): CallPlan => ({
  ...plan,
  choices: observation?.choices,
});
