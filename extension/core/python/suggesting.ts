// What to offer for a Python kernel: axes to sweep, and an annotation to start from.
import { scaledValues, type Suggestion } from '../sweep/suggestions';
import { settingsOf, type PythonCase } from './annotation';
import type { PythonKernel } from './kernels';

export function hasPythonAxes({ isReport }: PythonKernel, { statements }: PythonCase): boolean {
  return isReport || statements.some(({ text }) => /(?<![\w.])sweep\s*\(/.test(text));
}

function wholeNumberIn(text: string): bigint | undefined {
  const [, base, operator, exponent = '0'] =
    /^(\d+) *(?:(\*\*|<<) *(\d\d?))?$/.exec(text.replaceAll('_', '')) ?? [];
  if (base === undefined) return undefined;
  return operator === '**' ? BigInt(base) ** BigInt(exponent) : BigInt(base) << BigInt(exponent);
}

export function suggestPythonAxes(kernel: PythonKernel, target: PythonCase): Suggestion[] {
  const sizes = settingsOf(target).flatMap(({ name, text }) => {
    const value = wholeNumberIn(text);
    return value ? [{ name, values: scaledValues(value, false) }] : [];
  });
  if (kernel.language !== 'triton') return sizes;
  const blocks = kernel.parameters.filter(({ name, isConstexpr }) => isConstexpr && /block|tile/i.test(name));
  return [
    ...sizes,
    { name: 'meta.num_warps', values: '2, 4, 8, 16' },
    { name: 'meta.num_stages', values: '1, 2, 3, 4' },
    ...blocks.map(({ name }) => ({
      name: `meta.${name}`,
      values: blocks.length > 1 ? '32, 64, 128' : '256, 512, 1024, 2048, 4096',
    })),
  ];
}

export function pythonTemplate({ name, language, library, parameters }: PythonKernel): string {
  const isNumber = (parameter: string): boolean =>
    /^(?:[mnk]|n_\w+|num\w+|\w*(?:stride|size|len)\w*)$/i.test(parameter);
  const given = parameters.filter((parameter) => parameter.name !== 'self');
  const tensors = given.filter((each) => !each.isConstexpr && !isNumber(each.name)).map((each) => each.name);
  const args = given.map((each) =>
    each.isConstexpr ? `${each.name}=1024` : tensors.includes(each.name) ? each.name : 'n',
  );
  if (language === 'cuda')
    return ['n = 2**24', 'x = torch.randn(n, device="cuda")', 'your_call(x)']
      .map((line) => `# @bench ${line}`)
      .join('\n');
  const grid = language === 'triton' ? '[(cdiv(n, 1024),)]' : library ? '[cdiv(n, 256), 256]' : '';
  return [
    'n = 2**24',
    ...tensors.map((tensor) => `${tensor} = torch.randn(n, device="cuda")`),
    `${name}${grid}(${args.join(', ')})`,
  ]
    .map((line) => `# @bench ${line}`)
    .join('\n');
}
