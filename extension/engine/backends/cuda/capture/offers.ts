// Looks for the ways to get a launch of a CUDA kernel. It only reads files.
import { callersOf } from '../../../../core/capture/callers';
import type { Offer } from '../../../../core/capture/offers';
import { bindingsOf, pythonCallersOf } from '../../../../core/capture/pythonCallers';
import { wrapperOffer } from '../../../../core/capture/wrapper';
import { lastCommandFor } from '../../../store/commands';
import type { Conditions } from '../../../system/conditions';
import { chosenPython, type Environment } from '../../../system/environment';
import { rootOf } from '../../../system/workspace';
import type { KernelCase } from '../benchmark';
import { TranslationUnits } from '../compile/translationUnits';
import { findBuiltPrograms } from './builtPrograms';
import { readSurroundings, type Surroundings } from './surroundings';

const MAX_MAINS = 2;
const MAX_PYTHON_CALLERS = 2;

function pythonOffers(
  { source, kernel }: KernelCase,
  { sources, scripts }: Surroundings,
  python: string,
): Offer[] {
  if (scripts.length === 0) return [];
  const bindings = bindingsOf(callersOf({ name: kernel.name, file: source.file }, sources), sources);
  return pythonCallersOf(bindings, scripts)
    .slice(0, MAX_PYTHON_CALLERS)
    .map(({ file, isTest, test, binding }) => ({
      kind: 'python',
      file,
      binding,
      command: [python, ...(isTest ? ['-m', 'pytest'] : []), test === undefined ? file : `${file}::${test}`],
    }));
}

function wrapperOffers({ source, kernel, case: target }: KernelCase, { units }: Surroundings): Offer[] {
  for (const { files } of target.launch ? [] : units) {
    const callers = callersOf({ name: kernel.name, file: source.file }, files);
    const offer = wrapperOffer(kernel, source.text, callers, files);
    if (offer) return [offer];
  }
  return [];
}

/** Programs come before the wrapper, since they bring real inputs. A `main` that seems not to launch it is last. */
export async function findOffers(
  benchmark: KernelCase,
  { settings, folder, signal }: Conditions,
  environment: Environment,
): Promise<Offer[]> {
  const { source, kernel } = benchmark;
  const around = await readSurroundings(benchmark, new TranslationUnits(source, settings, folder), signal);
  const mains = around.units.filter(({ hasMain }) => hasMain).slice(0, MAX_MAINS);
  const mainOffers = (isReached: boolean): Offer[] =>
    mains.flatMap((each) => (each.isReached === isReached ? [{ kind: 'main', file: each.file.path }] : []));
  const last = lastCommandFor({ file: source.file, folder }, environment);
  const sought = { qualifiedName: kernel.qualifiedName, mayHaveCLinkage: source.text.includes('extern "C"') };
  return [
    ...(last ? [{ kind: 'last-command' as const, command: [...last.words] }] : []),
    ...mainOffers(true),
    ...(await findBuiltPrograms(rootOf(source.file, folder), sought, signal)),
    ...pythonOffers(benchmark, around, chosenPython(settings.pythonPath, folder, environment) ?? 'python3'),
    ...wrapperOffers(benchmark, around),
    ...mainOffers(false),
  ];
}
