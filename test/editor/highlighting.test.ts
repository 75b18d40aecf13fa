// CUDA in Python's strings, by VS Code's own tokenizer and grammars. It needs no window.
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { ROOT } from '../../scripts/project';
import { editorFolder } from '../../scripts/requirements';

interface Grammar {
  tokenizeLine(
    line: string,
    state: unknown,
  ): { ruleStack: unknown; tokens: { startIndex: number; endIndex: number; scopes: string[] }[] };
}
interface TextMate {
  Registry: new (options: object) => { loadGrammar(scope: string): Promise<Grammar> };
}
interface Oniguruma {
  loadWASM(data: Buffer): Promise<void>;
  createOnigScanner: unknown;
  createOnigString: unknown;
}

const INJECTION = 'kernel-lens.python-cuda';
let grammar: Grammar;

beforeAll(async () => {
  const vscode = join(editorFolder ?? '', 'share/code-server/lib/vscode');
  const load = createRequire(join(vscode, 'package.json'));
  const onigLib = load('vscode-oniguruma') as Oniguruma;
  await onigLib.loadWASM(readFileSync(load.resolve('vscode-oniguruma/release/onig.wasm')));
  const paths: Partial<Record<string, string>> = {
    'source.python': join(vscode, 'extensions/python/syntaxes/MagicPython.tmLanguage.json'),
    'source.cuda-cpp': join(vscode, 'extensions/cpp/syntaxes/cuda-cpp.tmLanguage.json'),
    [INJECTION]: join(ROOT, 'extension/editor/pythonCuda.tmLanguage.json'),
  };
  const registry = new (load('vscode-textmate') as TextMate).Registry({
    onigLib: Promise.resolve(onigLib),
    loadGrammar: (scope: string) =>
      Promise.resolve(paths[scope] && (JSON.parse(readFileSync(paths[scope], 'utf8')) as unknown)),
    getInjections: (scope: string) => (scope === 'source.python' ? [INJECTION] : []),
  });
  grammar = await registry.loadGrammar('source.python');
});

/** The numbers that are coloured as CUDA's, and those that are coloured as Python's. */
function numbersIn(text: string): Record<'cuda' | 'python', string[]> {
  const found = { cuda: [] as string[], python: [] as string[] };
  let state: unknown = null;
  for (const line of text.split('\n')) {
    const { tokens, ruleStack } = grammar.tokenizeLine(line, state);
    state = ruleStack;
    for (const { startIndex, endIndex, scopes } of tokens) {
      const scope = scopes.at(-1) ?? '';
      if (scope.startsWith('constant.numeric'))
        found[scope.endsWith('python') ? 'python' : 'cuda'].push(line.slice(startIndex, endIndex));
    }
  }
  return found;
}

const KERNEL = '__global__ void k(int* p) { *p = 11; }';

test.each([
  ['a plain string', `SRC = """\n${KERNEL}\n"""`],
  ['a raw one, which Python takes for a regular expression', `code = r'''\nextern "C" ${KERNEL}\n'''`],
  ['an f-string', `code = f"""\n    template <int N> ${KERNEL.replaceAll(/[{}]/g, '$&$&')}\n"""`],
  ['one of several lines', 'SRC = """\ntemplate <typename T>\n__global__ void k(T* p) {\n  *p = 11;\n}\n"""'],
  ['one on a single line', `k = _compile_kernel("""${KERNEL}""", "k")`],
  ['one that is known by its name', 'cuda_source = """\nconstexpr int N = 11;\n"""'],
  ['one that is known by its function', 'k = cupy.RawKernel(r"""\nconstexpr int N = 11;\n""", "k")'],
  ['one that is known by a header', 'SRC = """\n#include <cuda_fp16.h>\nconstexpr int N = 11;\n"""'],
  ['one that ends inside a block and a comment', `SRC = """\n${KERNEL.replace('}', '/* open')}\nstill"""`],
])('%s is CUDA, and the code after it is Python', (_, text) => {
  expect(numbersIn(`${text}\nafter = 22`)).toEqual({ cuda: ['11'], python: ['22'] });
});

test.each([
  ['a docstring', `def f():\n    """\n    ${KERNEL}\n    """`],
  ['prose', 'HELP = """\nWrite a __global__ function that gives 11.\n"""'],
  ['C', 'SRC = """\n#include <stdio.h>\nint n = 11;\n"""'],
  ['a string in single quotes', 'label = f"__global__ void k(11)"'],
])('%s is left as it is', (_, text) => {
  expect(numbersIn(`${text}\nafter = 22`)).toEqual({ cuda: [], python: ['22'] });
});
