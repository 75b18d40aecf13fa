// Proposes what to tune for a CUDA launch that has no axes.
import { LineIndex } from '../../../core/source/positions';
import type { File } from '../../../core/source/preprocessor';
import { cudaAxesFor, type ProposedFor } from '../../../core/tuning/proposing/cudaAxes';
import { Program } from '../../../core/tuning/proposing/program';
import type { PrepareRequest } from '../prepared';
import type { CudaBenchmark } from './benchmark';
import { CudaBuildContext } from './buildContext';
import type { TranslationUnit } from './compile/translationUnit';
import { withFreeBlock } from './launch/foundLaunch';

export interface KernelInProgram extends ProposedFor {
  readonly unit: TranslationUnit;
  /** The unit's file and its headers. */
  readonly files: readonly File[];
}

/**
 * The kernel in the unit that has its inferred launch, or else in its own, or in one that includes its file.
 * Undefined if the preprocessor leaves it out of all of those.
 */
export async function findInProgram(
  benchmark: CudaBenchmark,
  request: PrepareRequest,
): Promise<KernelInProgram | undefined> {
  const { source, kernel, inference } = benchmark;
  const context = await CudaBuildContext.of(request);
  const { arch, limits } = context.target;
  const around = context.translationUnitsAround(source);
  const own = around.of({ path: source.file, text: source.text });
  const site = inference?.site;
  const siteIn = ({ file, tree }: TranslationUnit): string | undefined =>
    file.path === site?.file ? file.text : tree.headers.get(site?.file ?? '')?.text;
  let unit = own;
  if (site && siteIn(own) === undefined)
    for (const includer of around.including(source.file))
      if (siteIn(includer) !== undefined) {
        unit = includer;
        break;
      }
  const expansion = unit.expand(arch);
  const program = expansion && new Program(expansion);
  const part = program?.partAt(source.file, kernel.nameSpan);
  if (!program || !part) return undefined;
  const siteText = siteIn(unit) ?? '';
  const start = new LineIndex(siteText).offsetOf(site?.line ?? 1, 1);
  const launcher = site && program.partAt(site.file, { start, end: `${siteText}\n`.indexOf('\n', start) });
  const files = [unit.file, ...Array.from(unit.tree.headers, ([path, { text }]) => ({ path, text }))];
  return { unit, files, program, part, kernel, case: benchmark.case, limits, launcher };
}

/** Overrides for `withOverrides`. Each axis has its current value first. Empty if nothing can be tuned. */
export async function proposeCudaAxes(benchmark: CudaBenchmark, request: PrepareRequest): Promise<string[]> {
  if (!benchmark.case.launch || benchmark.case.errors.length > 0) return [];
  const found = await findInProgram(withFreeBlock(benchmark), request);
  return found ? cudaAxesFor(found) : [];
}
