// Turns the literal block of an inferred launch into a variable, so that it can be swept.
import { settingsIn } from '../launch/annotationText';

export const BLOCK = 'block';

const ONE_DIMENSION = /(?<=^\/\/ @bench [\w:]+)<<<cdiv\((.+), (\d+)\), \2>>>/m;
const TWO_DIMENSIONS =
  /(?<=^\/\/ @bench [\w:]+)<<<dim3\(cdiv\((.+), (\d+)\), cdiv\((.+), (\d+)\)\), dim3\(\2, \4\)>>>/m;

/** Whether a text is one expression, and does not close the call around it. */
function isBalanced(text: string): boolean {
  let depth = 0;
  for (const character of text)
    if ((depth += Number(character === '(') - Number(character === ')')) < 0) return false;
  return depth === 0;
}

function shapeIn(annotation: string): { written: string; sizes: string[]; extents: string[] } | undefined {
  const [written, x = '', width = '', y, height] =
    TWO_DIMENSIONS.exec(annotation) ?? ONE_DIMENSION.exec(annotation) ?? [];
  if (written === undefined) return undefined;
  return { written, sizes: [width, height ?? []].flat(), extents: [x, y ?? []].flat() };
}

/**
 * Undefined unless another block is likely to do the same work. The grid must only cover the problem with
 * blocks, the kernel must read `blockDim` and have no shared memory, and the size must appear nowhere else.
 * `kernelText` includes the functions that the kernel calls. CUB's are not read, and have shared memory.
 */
export function withBlockVariable(annotation: string, kernelText: string): string | undefined {
  const shape = shapeIn(annotation);
  if (!shape || settingsIn(annotation).some(({ name }) => name === BLOCK)) return undefined;
  const { written, sizes, extents } = shape;
  const words = new Set([annotation.replace(written, ''), ...extents, kernelText].join(' ').match(/\w+/g));
  const readsBlockDim = sizes.every((_, i) =>
    new RegExp(`blockDim ?\\. ?${'xy'.charAt(i)}`).test(kernelText),
  );
  if (
    !readsBlockDim ||
    !extents.every(isBalanced) ||
    ['__shared__', 'cub', ...sizes].some((word) => words.has(word))
  )
    return undefined;
  const [value, grid] =
    sizes.length === 1
      ? [sizes.join(), `cdiv(${extents.join()}, ${BLOCK})`]
      : [
          `dim3(${sizes.join(', ')})`,
          `dim3(${extents.map((extent, i) => `cdiv(${extent}, ${BLOCK}.${'xy'.charAt(i)})`).join(', ')})`,
        ];
  return `// @bench ${BLOCK} = ${value}\n${annotation.replace(written, () => `<<<${grid}, ${BLOCK}>>>`)}`;
}
