import { readMessages } from '../../../../core/compile/log';
import { PROBE_NAMESPACE } from '../../../../core/compile/probe';
import type { Slice } from '../../../../core/slice/slice';
import type { File } from '../../../../core/source/preprocessor';
import type { Compiled } from './compiler';
import type { CompileContext } from './kernelUnit';
import { isSystemHeader, type TranslationUnit } from './translationUnit';

export interface Sliced extends Compiled {
  /** The headers that are nowhere to be found. */
  readonly missing: readonly string[];
  readonly unclosed?: Slice['unclosed'];
}

/** Compiles the slice that the probe needs. If slicing may have caused an error, it compiles everything. */
export async function compileSliced(
  translationUnit: TranslationUnit,
  probed: File,
  macros: ReadonlyMap<string, string>,
  { compiler, drivers, arch, signal }: CompileContext,
): Promise<Sliced> {
  const request = { file: translationUnit.file.path, arch, flags: translationUnit.flags };
  const nvcc = drivers.filter(({ name }) => name === 'nvcc');
  const preferringNvcc = nvcc.length > 0 ? nvcc : drivers;
  const whole = translationUnit.whole(macros, probed);
  const compileWhole = (): Promise<Compiled> =>
    compiler.compile({ ...request, source: whole.text, tree: whole.tree }, preferringNvcc, signal);

  const slice = translationUnit.slice(whole, arch, ({ namespaces }) => namespaces.includes(PROBE_NAMESPACE));
  if (!slice) return { ...(await compileWhole()), missing: [] };
  const missing = slice.tree.headers.size > 0 ? [] : slice.unread.filter((name) => !isSystemHeader(name));
  const compiled = await compiler.compile(
    { ...request, source: slice.nvcc, nvrtcSource: slice.nvrtc, tree: slice.tree },
    slice.nvrtc === undefined ? preferringNvcc : drivers,
    signal,
  );
  const isDoubtful =
    !compiled.binary &&
    readMessages(compiled.log).some(({ severity, text }) => severity === 'error' && slice.mayCause(text));
  const again = isDoubtful ? await compileWhole() : undefined;
  return {
    ...(again && !/No such file|cannot open source/.test(again.log) ? again : compiled),
    missing,
    unclosed: slice.unclosed,
  };
}
