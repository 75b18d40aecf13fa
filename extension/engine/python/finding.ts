// Finds the launch of a Python kernel that has no annotation: by its command, its script, or inference.
import * as protocol from '../../core/protocol/runner';
import { caseOfText, parsePythonOverride, settingsOf } from '../../core/python/annotation';
import { Failure, problemOf } from '../../core/result/failure';
import type { Inference } from '../../core/result/result';
import { digestOf } from '../cache';
import { recallCommand, rememberCommand } from '../capture/commands';
import type { Conditions, Services } from '../workshop';
import { captureLaunch } from './captures';
import { CHOOSE_PYTHON } from './interpreter';
import { awaitRunner, whileLoading, type StartingRunner } from './runners';
import {
  acceptsPythonOverride,
  hasOwnLaunch,
  planOf,
  pythonVariablesOf,
  type Capture,
  type PythonSubject,
} from './subject';

export interface Search extends Conditions {
  readonly onProgress?: ((stage: string) => void) | undefined;
}

export function wantsPythonLaunch(subject: PythonSubject): boolean {
  const { case: target, capture, inference, origin } = subject;
  return (
    !hasOwnLaunch(subject) && target.errors.length === 0 && !capture && !inference && origin !== 'annotation'
  );
}

/** A script that gives no launch leaves room for inference, so its failure is returned. */
async function findCapture(
  services: Services,
  runner: StartingRunner,
  subject: PythonSubject,
  search: Search,
): Promise<Capture | Failure | undefined> {
  const { host } = services;
  const { folder, signal, onProgress } = search;
  const plan = planOf(subject, folder);
  const given = subject.command ?? recallCommand(subject, host.environment);
  if (!given && !(await runner.child.call(protocol.isScript, { plan }, { signal }))) return undefined;
  const command = given ?? { words: [], folder, launch: 1 };
  // The runner imports PyTorch while the program does.
  const begun = awaitRunner(runner, signal);
  begun.catch(() => undefined);
  try {
    const { python, offline } = runner;
    const capture = await captureLaunch(services, subject, { python, offline, plan, command, signal }, () =>
      onProgress?.(`Running the ${command.words.length > 0 ? 'command' : 'script'} until the launch`),
    );
    const { version } = (await begun).versions;
    if (!version.startsWith(`${capture.python}.`))
      throw new Failure(
        'input',
        `The command uses Python ${capture.python}, and the benchmark ${version}.`,
        CHOOSE_PYTHON,
      );
    if (subject.command) rememberCommand(subject, command, host.environment);
    return capture;
  } catch (error) {
    await begun;
    const isFinal = given !== undefined || ['cancelled', 'compile'].includes(problemOf(error).kind);
    if (isFinal || !(error instanceof Failure)) throw error;
    return error;
  }
}

function withValues(
  annotation: string,
  overrides: readonly string[],
): Pick<Inference, 'annotation' | 'variables'> {
  const values = new Map(overrides.map(parsePythonOverride).map(({ name, value }) => [name, value]));
  const settings = settingsOf(caseOfText(annotation));
  return {
    annotation: settings.reduceRight(
      (text, { name, start, end }) =>
        text.slice(0, start) +
        (values.get(name)?.replaceAll('\n', ' ') ?? text.slice(start, end)) +
        text.slice(end),
      annotation,
    ),
    variables: settings.map(({ name, text }) => ({
      name,
      text: values.get(name) ?? text,
      isChanged: values.has(name),
    })),
  };
}

async function infer(
  { runners }: Services,
  runner: StartingRunner,
  subject: PythonSubject,
  search: Search,
): Promise<Inference> {
  const { source, kernel, overrides = [] } = subject;
  const { child } = await awaitRunner(runner, search.signal);
  const key = digestOf(['inference', source.file, kernel.qualifiedName, source.index.hostCode]);
  search.onProgress?.('Finding the launch');
  const found =
    protocol.infer.reply.safeParse(runners.memory.get(key)).data ??
    (await child.call(protocol.infer, { plan: planOf(subject, search.folder) }, whileLoading(search.signal)));
  if (found.annotation === undefined) return { reason: found.reason, assumptions: [], variables: [] };
  // Without a site it follows from the kernel's body, which the key leaves out.
  if (found.site) runners.memory.set(key, found);
  return {
    site: found.site,
    assumptions: found.assumptions ?? [],
    ...withValues(found.annotation, overrides),
  };
}

async function find(services: Services, subject: PythonSubject, search: Search): Promise<PythonSubject> {
  const unfound = (reason: string): PythonSubject => ({
    ...subject,
    inference: { reason, assumptions: [], variables: [] },
  });
  if (subject.kernel.language !== 'triton') return unfound('Its annotation has no call.');
  const runner = await services.runners.open('time', search);
  const captured =
    subject.origin === 'inferred' ? undefined : await findCapture(services, runner, subject, search);
  if (captured && !(captured instanceof Failure)) return { ...subject, capture: captured };
  const why =
    captured &&
    (captured.problem.kind === 'needs-launch'
      ? captured.problem.cause
      : `The script fails before the launch. ${captured.problem.cause}`);
  if (subject.origin === 'captured') return unfound(why ?? 'Its file is no script that launches it.');
  const inference = await infer(services, runner, subject, search);
  if (inference.reason !== undefined) return unfound([why, inference.reason].filter(Boolean).join(' '));
  return {
    ...subject,
    inference: { ...inference, assumptions: [...(why ? [why] : []), ...inference.assumptions] },
  };
}

/** The subject with a captured or inferred launch, or with the reason why it has none. */
export async function withPythonLaunch(
  services: Services,
  given: PythonSubject,
  search: Search,
): Promise<PythonSubject> {
  if (!wantsPythonLaunch(given)) return given;
  const subject = await find(services, given, search);
  const names = (subject.overrides ?? []).map((text) => parsePythonOverride(text).name);
  const unknown = names.find((name) => !acceptsPythonOverride(subject, name));
  if (unknown === undefined || subject.inference?.reason !== undefined) return subject;
  const variables = pythonVariablesOf(subject);
  throw new Failure(
    'input',
    `The launch that was found for \`${subject.kernel.name}\` has no variable ${unknown}.`,
    variables.length > 0
      ? `Choose from: ${variables.join(', ')}.`
      : 'A captured launch takes only `meta.NAME`.',
  );
}
