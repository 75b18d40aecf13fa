import { builtinType } from '../compile/types';
import type { Buffer, Value } from '../launch/values';
import type { Launch } from '../result/result';
import type { Kernel } from '../source/kernels';
import { spell } from '../source/tokens';

export interface BufferPreview {
  /** The parameters that it is passed to, or else its variable. */
  readonly names: string[];
  readonly count: number | undefined;
  sizeBytes: number | undefined;
}

/** What could be evaluated of a case. */
interface Evaluated {
  readonly args: readonly (Value | undefined)[];
  readonly types: readonly (Value | undefined)[];
  readonly named: readonly { name: string; value: Value | undefined }[];
}

const VECTOR = /^(?:u?(char|short|int|long|longlong)|(float|double|(?:__)?(?:half|nv_bfloat16)))([1-4])$/;
const MADE = /\b(?:rand\w*|zeros|ones|full|iota|empty)\((\d+)/;

/**
 * The size of a built-in scalar or vector type. Undefined for any other name, which only the compiler can
 * resolve.
 */
export function plainSizeOf(typeName: string): number | undefined {
  const [, whole, real, lanes = 1] = VECTOR.exec(typeName) ?? [];
  const scalar = builtinType(whole ?? real ?? typeName);
  return scalar && scalar.sizeBytes * Number(lanes);
}

function elementBytesOf(kernel: Kernel, index: number, types: Evaluated['types']): number | undefined {
  const words = (kernel.parameters[index]?.tokens ?? []).filter(
    ({ text }) => !/^(?:const|volatile|__restrict(?:__)?)$/.test(text),
  );
  if (words.at(-2)?.text !== '*') return undefined;
  const pointee = spell(words.slice(0, -2));
  const position = kernel.templateParameters.findIndex(({ name }) => name === pointee);
  if (position < 0) return plainSizeOf(pointee);
  const given = types[position];
  return given?.kind === 'symbol' ? plainSizeOf(given.text) : undefined;
}

function buffersIn(value: Value | undefined): Buffer[] {
  if (value?.kind === 'list') return value.items.flatMap(buffersIn);
  return value?.kind === 'pointer' ? [value.buffer] : [];
}

export function previewBuffers(
  kernel: Kernel,
  { args, types, named }: Evaluated,
  lastLaunch: Launch | undefined,
): BufferPreview[] {
  // If the parameters have a pack, a macro or an `#if`, only the compiler can match arguments to them.
  const isPlain =
    !kernel.hasConditionalParameters &&
    kernel.parameters.every(({ name, tokens }) => name && !/\.\.\.|\(/.test(spell(tokens)));
  const previews = new Map<Buffer | number, BufferPreview>();
  const note = (buffer: Buffer, name: string): BufferPreview => {
    const preview = previews.get(buffer) ?? { names: [], count: buffer.count, sizeBytes: undefined };
    previews.set(buffer, preview);
    if (!preview.names.includes(name)) preview.names.push(name);
    return preview;
  };
  args.forEach((value, i) => {
    const ran = lastLaunch?.arguments[i];
    const name = (isPlain ? kernel.parameters[i]?.name : ran?.name) ?? `argument${i + 1}`;
    const [preview] = buffersIn(value).map((buffer) => note(buffer, name));
    if (preview && value?.kind === 'pointer') {
      // A cast on the argument would override the parameter's type, but such a cast cannot be evaluated
      // without the compiler, so it does not get here.
      const elementBytes = isPlain ? elementBytesOf(kernel, i, types) : undefined;
      preview.sizeBytes ??= ran?.sizeBytes ?? (elementBytes && preview.count && elementBytes * preview.count);
    } else if (ran?.sizeBytes !== undefined) {
      const count = MADE.exec(ran.value)?.[1];
      previews.set(i, { names: [name], count: count ? Number(count) : undefined, sizeBytes: ran.sizeBytes });
    }
  });
  for (const { name, value } of named)
    if (value?.kind === 'pointer' && !previews.has(value.buffer)) note(value.buffer, name);
  return [...previews.values()];
}
