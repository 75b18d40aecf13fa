import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from '../../scripts/project';
import { addKernel, IMPORTS } from './python';

const PLAIN_KERNEL = `
__global__ void kernel(int n, const float* in, float* out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = in[i];
}`;

/** Each snippet as the editor inserts it. */
function inserted(language: string) {
  const snippets: Record<string, { prefix: string; body: string[] }> = JSON.parse(
    readFileSync(join(ROOT, `snippets/${language}.json`), 'utf8'),
  );
  return Object.values(snippets).map(({ prefix, body }) => {
    const defaults = new Map<string, string>();
    const text = body
      .join('\n')
      .replace(/\$\{(\d):([^}]*)\}/g, (_, stop, value) => (defaults.set(stop, value), value))
      .replace(/\$(\d)/g, (_, stop) => defaults.get(stop) ?? '');
    return { prefix, text };
  });
}

/** One that is only an annotation gets a kernel below it. */
export const INSERTED_SNIPPETS = inserted('cuda').map(({ prefix, text }) => ({
  prefix,
  text: text.includes('__global__') ? text : text + PLAIN_KERNEL,
}));

const DOUBLING = `
def function(x):
    return Double.apply(x)

class Double(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        y = torch.empty_like(x)
        add_kernel[(triton.cdiv(x.numel(), 1024),)](x, x, y, x.numel(), BLOCK=1024)
        return y

    @staticmethod
    def backward(ctx, dy):
        return 2 * dy

${addKernel()}`;

export const PYTHON_SNIPPETS = inserted('python').map(({ prefix, text }) => ({
  prefix,
  text: IMPORTS + text + DOUBLING,
}));
