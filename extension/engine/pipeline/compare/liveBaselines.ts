// Makes a baseline of another kernel, or of this one at a git revision.
import { basename } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { conditionsOf } from '../../../core/compare/differences';
import type { Code } from '../../../core/history/record';
import { Failure } from '../../../core/result/failure';
import { listWords } from '../../../core/result/format';
import { pythonCallOf, type Result } from '../../../core/result/result';
import { fileKindOf } from '../../../core/source/fileKinds';
import { overloadsOf, ownerOf, type Benchmark, type Source } from '../../backends/backend';
import { measure } from '../../backends/measure';
import {
  isPrepared,
  prepare,
  type BaselineRun,
  type ComparedRun,
  type Preparation,
} from '../../backends/prepared';
import { Scope } from '../../gpu/services';
import { Repository } from '../../store/git';
import { realPathOf } from '../../system/files';
import { combine, firstStages } from '../assemble';
import { gapsIn } from './gaps';
import { isWithin, snapshotAt } from './revision';

/** Every file that a run was built from. */
const filesBehind = (source: Source, result: Result, code: Code): string[] =>
  source.filesBehind?.(result, code) ?? Object.keys(code.sources);

/** Takes another benchmark as far as alternating with it needs. Its reference is ignored. */
async function prepareBaseline(
  { services, settings, folder, signal }: ComparedRun,
  benchmark: Benchmark,
): Promise<{ preparation: Preparation; result: Result }> {
  const request = { services, settings, folder, signal };
  const first = firstStages(benchmark, request);
  const preparation = await prepare(benchmark, { ...request, role: 'baseline', scope: new Scope() });
  const mustRun = benchmark.source.backend.compilesAtLaunch && isPrepared(preparation);
  const measurement = mustRun ? await measure(preparation, request) : undefined;
  await measurement?.released;
  return {
    preparation: measurement?.prepared ?? preparation,
    result: combine({ ...first, preparation, measurement }),
  };
}

/** The other kernel keeps its own launch. If that has other arguments, it is given this run's sizes. */
export async function prepareKernel(run: ComparedRun, benchmark: Benchmark): Promise<BaselineRun> {
  const own = run.prepared.benchmark;
  const [ours, theirs] = [own.source.backend, benchmark.source.backend];
  if (ours !== theirs)
    throw new Failure(
      'input',
      `${ours.title.replace(/^./, (letter) => letter.toUpperCase())} cannot be compared with ${theirs.title}.`,
      'Sweep them against each other.',
    );
  let other = await prepareBaseline(run, benchmark);
  const differs = !isDeepStrictEqual(
    conditionsOf(other.result).arguments,
    conditionsOf(run.result).arguments,
  );
  const names = differs ? own.argumentVariables?.() : undefined;
  const { variables } = other.result;
  const values = Object.entries(run.result.variables)
    .filter(([name, value]) => names?.has(name) && name in variables && variables[name] !== value)
    .map(([name, value]) => `${name} = ${String(value)}`);
  if (values.length > 0)
    other = await prepareBaseline(run, other.preparation.benchmark.withOverrides(values));
  const notes =
    values.length > 0 ? [`It was given ${listWords(values.map((value) => `\`${value}\``))}.`] : [];
  return { result: other.result, code: other.preparation.code(), isKept: false, notes };
}

export async function prepareRevision(
  run: ComparedRun,
  { revision, from }: { revision: string; from?: string },
): Promise<BaselineRun> {
  const own = run.prepared.benchmark;
  const { file, kernel: name, nth } = ownerOf(own);
  const holder = Repository.holding(file, run.services.platform.environment, run.signal);
  const repository = from === undefined ? holder : await holder.seenFrom(from);
  const sources = filesBehind(own.source, run.result, run.prepared.code());
  const snapshot = await snapshotAt(repository, revision, file, sources);
  const { texts, added, untracked, unknown } = snapshot;
  const source = own.source.backend.read(file, texts);
  const kernel = overloadsOf(source, name)[nth];
  // The list of instances may have had another order then, so the baseline is given this run's by name.
  const instance = own.instance && run.result.inference?.instance;
  const cases = (kernel ? source.benchmarksOf(kernel, own.overrides, own.origin) : []).map((each) => ({
    ...each,
    instance,
  }));
  const [first] = cases;
  if (!first)
    throw new Failure(
      'input',
      `${basename(file)} has no \`${name}\` at ${revision}.`,
      'Choose a later revision.',
    );

  const same = cases.find((each) => each.case.name === own.case.name);
  const isBorrowed =
    !same?.case.launch && own.case.launch !== undefined && !own.inference && !run.result.capture;
  const benchmark = isBorrowed ? { ...first, case: own.case } : (same ?? first);
  const baseline = await prepareKernel(run, benchmark);
  const oldSources = filesBehind(source, baseline.result, baseline.code);
  const stranger = added.find((path) => oldSources.includes(path));
  if (stranger !== undefined)
    throw new Failure(
      'input',
      `It would use ${stranger}, which ${revision} does not have.`,
      'Choose a later revision.',
    );
  // A command reads the files on the disk, so it makes today's launch even for the revision.
  const isFromCommand = (baseline.result.call?.command?.length ?? 0) > 0;
  if (isFromCommand && source.hostCode !== own.source.hostCode)
    throw new Failure(
      'input',
      `Its launch comes from a command, and the Python around the kernel has changed since ${revision}.`,
      'Write the launch in a `@bench` comment.',
    );
  const hasNewNativeCode =
    pythonCallOf(run.result)?.isLaunch === false &&
    [...texts.keys()].some((path) => fileKindOf(path) !== 'python' && !oldSources.includes(path));
  const isUsed = (folder: string): boolean => sources.some((path) => isWithin(realPathOf(path), folder));
  const gaps = await gapsIn({
    ...{ repository, snapshot, sources, oldSources },
    results: [run.result, baseline.result],
    flagFiles: run.prepared.flagFiles ?? [],
  });
  return {
    ...baseline,
    gaps,
    notes: [
      ...(isBorrowed ? ["It had no such launch then, so it ran with today's."] : []),
      ...(isFromCommand ? ['Its launch comes from a command, which ran on the files as they are now.'] : []),
      ...baseline.notes,
      ...untracked.flatMap((path) =>
        oldSources.includes(path) ? `${basename(path)} is not in git, and is taken as it is now.` : [],
      ),
      ...unknown.flatMap((path) =>
        isUsed(path) ? [] : `The submodule ${basename(path)} has changed, and is taken as it is now.`,
      ),
      ...(hasNewNativeCode
        ? ['C++ or CUDA files have changed too. An extension is taken as it is built now.']
        : []),
    ],
  };
}
