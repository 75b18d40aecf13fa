import type { Kernel, Parameter } from '../source/kernels';
import { spell, tokenize } from '../source/tokens';

const SHAPES = {
  x: { n: '1 << 20', length: 'n', geometry: 'cdiv(n, 256), 256' },
  y: { n: '1024', length: 'n * n', geometry: 'dim3(cdiv(n, 16), cdiv(n, 16)), dim3(16, 16)' },
  z: { n: '128', length: 'n * n * n', geometry: 'dim3(cdiv(n, 8), cdiv(n, 8), cdiv(n, 4)), dim3(8, 8, 4)' },
};

/**
 * Chooses a launch shape by the last axis that the code reads. A 1D launch of a 2D or 3D kernel would run
 * without an error but do too little work.
 */
function shapeOf(code: string): (typeof SHAPES)['x'] {
  const text = tokenize(code)
    .flatMap((token) => (token.kind === 'comment' ? [] : token.text))
    .join(' ');
  const reads = (axis: string): boolean => new RegExp(`\\b(?:block|thread)Idx \\. ${axis}\\b`).test(text);
  return SHAPES[reads('z') ? 'z' : reads('y') ? 'y' : 'x'];
}

function guessArgument({ tokens }: Parameter, length: string): string {
  const text = spell(tokens);
  if (/^(?:const )?(?:struct )?(?:[A-Z][a-z]\w*|[a-z]+[2-4]) [^*[]*$/.test(text)) return '{}';
  if (!/[*[]/.test(text)) return /\b(?:float|double|half|__half)\b/.test(text) ? '1.0f' : 'n';
  if (!/\bconst\b.*\*/.test(text)) return `zeros(${length})`;
  return /\b(?:u?int\w*|long|short|char|unsigned|size_t|bool)\b/.test(text)
    ? `randint(${length}, 0, 2)`
    : `rand(${length})`;
}

/** An annotation in the shape of the kernel's signature, for the user to correct. It is never run. */
export function annotationTemplate(kernel: Kernel, source: string, knownInstance?: string): string {
  const { n, length, geometry } = shapeOf(source.slice(kernel.start, kernel.end));
  const templateArguments = kernel.templateParameters
    .filter(({ defaultValue }) => !defaultValue)
    .map(({ tokens }) => (/^(?:class|typename)\b/.test(spell(tokens)) ? 'float' : '32'));
  const instance =
    knownInstance ?? kernel.name + (templateArguments.length > 0 ? `<${templateArguments.join(', ')}>` : '');
  const writable = kernel.parameters.filter(
    ({ tokens }) => !tokens.some(({ text }) => text === 'CUtensorMap'),
  );
  const args = writable.map((parameter) => guessArgument(parameter, length)).join(', ');
  // Only host code can encode a tensor map.
  const call =
    writable.length < kernel.parameters.length ? 'your_host_function' : `${instance}<<<${geometry}>>>`;
  return `// @bench n = ${n}\n// @bench ${call}(${args})`;
}
