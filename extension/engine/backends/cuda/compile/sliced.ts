import { readMessages } from '../../../../core/compile/log';
import { isProbeFile, PROBE_NAMESPACE } from '../../../../core/compile/probe';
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

/** Compiles the slice that the probe needs. If that fails, it tries the whole translation unit. */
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
  // The macro that guards the kernel may come from a header that was not read.
  if (!slice.hasProbe && slice.unread.length > 0) {
    const all = await compileWhole();
    if (all.binary ?? slice.tree.headers.size > 0) return { ...all, missing, unclosed: slice.unclosed };
  }
  const compiled = await compiler.compile(
    { ...request, source: slice.nvcc, nvrtcSource: slice.nvrtc, tree: slice.tree },
    slice.nvrtc === undefined ? preferringNvcc : drivers,
    signal,
  );
  const errors = compiled.binary
    ? []
    : readMessages(compiled.log).filter(({ severity }) => severity === 'error');
  const mayBeSlicing = errors.some(({ text }) => slice.mayCause(text));
  const isInCode = errors.some(({ place }) => place && !isProbeFile(place.file));
  // A syntax error stays in the whole file, unless a header that the slice left out defines a macro for it.
  const isTypo = errors[0]?.text.startsWith('expected ') === true && slice.unread.every(isSystemHeader);
  const again = mayBeSlicing || (isInCode && !isTypo) ? await compileWhole() : undefined;
  // The whole file's errors may lie in host code, which the kernel does not need.
  const isBetter =
    again?.binary ?? (mayBeSlicing && !/No such file|cannot open source/.test(again?.log ?? ''));
  return { ...(again && isBetter ? again : compiled), missing, unclosed: slice.unclosed };
}
