// A kernel's own name, taken from the full one.
import { lastPart, parseSignature, templateNames, type Signature } from './signature';

export { CLASSES, classify, type WorkClass } from './kernelClasses';

const MAX_SHORT_LENGTH = 72;

/** The function's own name, as its source spells it. */
export function functionName(name: string): string {
  return parseSignature(name).own || name;
}

/** Kernels that only run the type or the function that they are given. */
const LAUNCHER = /^(?:Kernel2?|kentry|device_kernel)$/;
const GENERIC = /elementwise|^reduce_kernel|multi_tensor_apply/;
/** Template arguments that do not say what a generic kernel does. */
const PLUMBING = new RegExp(
  `^(?:${[
    'true|false|const|void|bool|char|short|u?int\\w{0,4}|long|(?:un)?signed|float\\d?|double|complex',
    '_*(?:nv_|hip_)?(?:[Hh]alf|[Bb][Ff]loat16|bf16|Float\\d|fp8)\\w{0,10}|OpaqueType|[Aa]rray',
    'operator|lambda|instance|apply|TensorIterator\\w*|Tensor|Scalar|\\w*ListMetadata|\\w*OffsetCalculator',
    'gpu_kernel_impl\\w*|type_specialized_\\w+|ReduceOp|func_wrapper_t|(?:[AB]Unary|Binary)Functor',
    'enable_sm\\d\\w*|gfx\\w+|\\w*Shape|tuple',
  ].join('|')})$`,
);

/**
 * Cuts a name to a length. A generic kernel loses part of its name before it loses the argument that says
 * what it does.
 */
export function cutName(name: string, length: number): string {
  if (name.length <= length) return name;
  const argument = /<\w+>$/.exec(name.slice(-length + 12))?.[0] ?? '';
  return `${name.slice(0, length - argument.length - 1).replace(/[\ud800-\udbff]$/, '')}…${argument}`;
}

function uncutName(name: string, signature: Signature): string {
  const { own, scopes, form } = signature;
  if (form === 'plain')
    return (
      own
        .slice(0, 4 * MAX_SHORT_LENGTH)
        .replace(/\s+/g, ' ')
        .trim() || '(no name)'
    );
  if (own === '') return '(name cut off)';
  if (own === 'kernel') return [...scopes.slice(-1), own].join('::');
  if (!LAUNCHER.test(own) && !GENERIC.test(own)) return own;
  const telling = templateNames(name, signature)
    .map(lastPart)
    .find((word) => word !== '' && !PLUMBING.test(word));
  return telling === undefined ? own : own.startsWith('Kernel') ? telling : `${own}<${telling}>`;
}

/** Short enough for a table. A generic kernel keeps the template argument that says what it does. */
export function shortName(name: string): string {
  return cutName(uncutName(name, parseSignature(name)), MAX_SHORT_LENGTH);
}
