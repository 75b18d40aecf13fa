// Times a Python call and its baseline by turns. A runner holds one version of a module at a time.
import type { CallFacts } from '../../../core/call/report';
import { needsRestart } from '../../../core/gpu/driverErrors';
import type { Code } from '../../../core/history/record';
import { keep, planSchema, type CallPlan } from '../../../core/protocol/runner';
import { unchecked } from '../../../core/reference/judging';
import { withPrecision } from '../../../core/reference/precision';
import type { Timing } from '../../../core/result/result';
import { LEAST_CHANGE_APART_US, pooled } from '../../../core/statistics/comparison';
import { unlessGpuIsFull } from '../../gpu/outputs';
import { holdingGpu } from '../../gpu/worker';
import { digestOf } from '../../store/cache';
import type { Child } from '../../system/child';
import { onlyWaits } from '../../system/conditions';
import { timeLoaded } from '../measure';
import { uncheckedNotes, type Alternation, type BaselineRun, type ComparedRun } from '../prepared';
import { compareCall } from './comparing';
import { tunedPlanOf } from './plan';
import type { ReadyCall } from './prepared';
import { runnersOf } from './runners';
import { CallSession } from './session';
import type { Verification } from './verifying';

/** In this order, a steady drift adds the same to both. */
const TURNS = ['old', 'new', 'new', 'old'] as const;

/** Identifies the compiled code and its arguments. Only a call with one Triton kernel, or with extensions whose sources are known, has an identity. */
export function identityOf({
  observation: { kernel, regions, extensions },
}: Pick<CallFacts, 'observation'>): string | undefined {
  const shapes = regions.map(({ name, shapes: own }) => [name, own]);
  return kernel || extensions.length > 0
    ? digestOf([kernel?.hash, kernel?.grid, kernel?.arguments, shapes, ...extensions])
    : undefined;
}

/** Compares the outputs that the runner has kept of the newer call with those of the loaded baseline. */
async function compareWithKept(
  child: Child,
  newer: Verification,
  older: Verification,
): Promise<Pick<Alternation, 'output' | 'notes'>> {
  if (newer.outcome.outputs.length + older.outcome.outputs.length === 0) return {};
  const [own, theirs] = [newer.comparing.peaks, older.comparing.peaks];
  const comparing = { ...newer.comparing, peaks: [...own, ...theirs] };
  const { output, warnings } = await unlessGpuIsFull(async () => {
    const found = await compareCall(
      child,
      { against: { kind: 'kept' }, variant: 0, sample: older.sample },
      comparing,
    );
    // Inputs can differ even under one annotation, since an `empty` tensor may hold anything.
    if (found.output.verdict === 'mismatch' && !found.collected.hasSameInputs)
      return unchecked('Their inputs hold other values.', '');
    return withPrecision(found, found.outcomes, {
      inputs: comparing.inputs,
      own,
      theirs,
    });
  });
  if (output.verdict === 'unchecked') return { notes: uncheckedNotes(warnings) };
  const isPartial = output.verdict === 'match' && warnings.some(({ kind }) => kind === 'output-unchecked');
  return { output, notes: isPartial ? ['Not every output was compared.'] : [] };
}

export async function alternateCalls(
  call: ReadyCall,
  { result, code, isKept }: BaselineRun,
  { settings, ...stage }: ComparedRun,
): Promise<Alternation | undefined> {
  const own = tunedPlanOf(call);
  const stored = planSchema.safeParse(code.plan).data;
  // An extension's code, or PyTorch's, may have changed since a run without an identity was kept.
  if (!stored || (isKept && code.identity === undefined)) return undefined;
  // A kept run gets today's permissions. A revision keeps its own, which are fewer if it has no launch.
  const other = isKept ? { ...stored, project: own.project, isApproved: own.isApproved } : stored;
  const joinsStreams = [result, stage.result].some((each) => each.call?.sideStreams === 'left');
  const request = {
    ...stage,
    settings: { ...settings, budgetSeconds: settings.budgetSeconds / 2 },
    onProgress: onlyWaits(stage.onProgress),
    isBrief: true,
  };
  const { runner, worker } = await runnersOf(stage.services).openOnGpu(request);
  const { child } = runner;
  const turns: Record<(typeof TURNS)[number], Timing[]> = { old: [], new: [] };
  const last: Partial<Record<(typeof TURNS)[number], Verification>> = {};
  const alternate = async (): Promise<Alternation | undefined> => {
    for (const turn of TURNS) {
      const turnCall = { ...call, plan: turn === 'old' ? other : own, skipsReference: true };
      const loaded = await new CallSession(turnCall, runner, worker, request, joinsStreams).load();
      const { timing } = await timeLoaded(worker, loaded, request);
      if (turn === 'old' && identityOf(loaded) !== code.identity) return undefined;
      turns[turn].push(timing);
      const { sample, comparing } = (last[turn] = loaded.verificationOf(timing));
      if (turn === 'new' && turns.new.length === 2)
        await child.call(keep, { variant: 0, sample }, comparing.options);
    }
    return {
      old: pooled(turns.old),
      new: pooled(turns.new),
      leastChangeUs: LEAST_CHANGE_APART_US,
      ...(last.new && last.old && (await compareWithKept(child, last.new, last.old))),
    };
  };
  return holdingGpu(child, request, settings.lockClockMhz, alternate).catch((error: unknown) => {
    // One process cannot hold two builds of an extension.
    if (needsRestart(error)) return undefined;
    throw error;
  });
}

/** Gives the expression that makes each tensor of an annotation. A result has only their shapes. */
function tensorRecipesOf(plan: unknown): Map<string, string> {
  const statements = planSchema.safeParse(plan).data?.statements ?? [];
  return new Map(
    statements.flatMap(({ text }) => {
      const [, name, recipe = ''] = /^(\w+)=(torch\..*)/s.exec(text.replace(/\s/g, '')) ?? [];
      return name === undefined || name === 'reference' ? [] : [[name, recipe] as const];
    }),
  );
}

export function remadeTensors(plan: CallPlan, baseline: Code): string[] {
  const theirs = tensorRecipesOf(baseline.plan);
  return [...tensorRecipesOf(plan)].flatMap(([name, recipe]) =>
    (theirs.get(name) ?? recipe) === recipe ? [] : `\`${name}\` is made another way`,
  );
}
