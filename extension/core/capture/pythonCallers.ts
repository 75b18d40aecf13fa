// Finds the Python tests that lead to a kernel, through the functions that its extension exports.
import type { File } from '../source/preprocessor';
import type { Caller } from './callers';

const MAX_DEPTH = 5;
const MAX_NAMES = 60;

const MODULE =
  /\b(?:PYBIND11_MODULE|NB_MODULE|(?:STABLE_)?TORCH_LIBRARY\w*|TVM_FFI_DLL_EXPORT_TYPED_FUNC)\s*\(/;
const EXPORT =
  /(?:\.(?:def|impl)\s*\(\s*(?:\w+\()?"(?:\w+::)?|TVM_FFI_DLL_EXPORT_TYPED_FUNC\s*\(\s*)(\w+)((?:(?!\.(?:def|impl)\b)[^;]){0,2000})/g;
/** Where a function or class begins at the left margin, or a test begins in a class. */
const BLOCK = /^(?=(?:async +)?def |class |[ \t]+def test|if __name__)/m;

export interface PythonCaller {
  readonly file: string;
  /** Whether pytest runs it. If not, it is a script. */
  readonly isTest: boolean;
  /** The test's name as pytest takes it after `::`. It is absent if the whole file is meant. */
  readonly test: string | undefined;
  /** The extension's function that it leads to. */
  readonly binding: string;
}

/** The names under which Python can call any of these functions. */
export function bindingsOf(callers: readonly Caller[], sources: readonly File[]): string[] {
  const names = new Set(callers.map(({ name }) => name));
  const exported = sources.flatMap(({ text }) => {
    const start = text.search(MODULE);
    if (start < 0) return [];
    const module = text.slice(start);
    const named = [...module.matchAll(EXPORT)].flatMap(([, name = '', rest = '']) =>
      rest.match(/\w+/g)?.some((word) => names.has(word)) ? [name] : [],
    );
    // A macro of the project's own may export a function under its C++ name.
    const inMacros = [...module.matchAll(/^\s*[A-Z][A-Z\d_]+\((\w+)\)/gm)].map(([, name = '']) => name);
    return [...named, ...inMacros.filter((name) => names.has(name))];
  });
  // ctypes calls a function with C's linkage by its own name.
  const plain = callers.filter(({ declaration }) => declaration?.tokens[1]?.text === '"C"');
  return [...new Set([...exported, ...plain.map(({ name }) => name)])];
}

/** The tests and scripts that call a binding, or call what does. The most direct come first. */
export function pythonCallersOf(bindings: readonly string[], files: readonly File[]): PythonCaller[] {
  const leadsTo = new Map(bindings.map((name) => [name, name]));
  const found: PythonCaller[] = [];
  let names = bindings;
  for (let depth = 0; depth < MAX_DEPTH && names.length > 0 && leadsTo.size < MAX_NAMES; depth++) {
    // A definition is no call, and a method of `self` or of `super()` is not the extension's.
    const use = new RegExp(String.raw`(?<!def |class |self\.|\)\.)\b(${names.join('|')})\s*[(.]`);
    const next: string[] = [];
    for (const { path: file, text } of files.filter((each) => use.test(each.text))) {
      const isTest = /\/(?:test_[^/]*|[^/]*_test)\.py$/.test(file) && /^\s*def test/m.test(text);
      const isScript = !isTest && /\/(?:test|bench|example)[^/]*(?:\/[^/]+)?\.py$/.test(file);
      let owner = '';
      for (const block of text.replace(/#.*/g, '').split(BLOCK)) {
        const [, indent, keyword, name = ''] = /^([ \t]*)(?:async +)?(def|class) +(\w+)/.exec(block) ?? [];
        if (keyword === 'class') owner = name;
        const binding = leadsTo.get(use.exec(block)?.[1] ?? '');
        if (binding === undefined) continue;
        if (isTest && keyword === 'def' && name.startsWith('test'))
          found.push({ file, isTest, test: indent ? `${owner}::${name}` : name, binding });
        else if (isScript) found.push({ file, isTest, test: undefined, binding });
        else if (name !== '' && name !== 'main' && !leadsTo.has(name)) {
          leadsTo.set(name, binding);
          next.push(name);
        }
      }
    }
    names = next;
  }
  const firsts = found.filter(({ file }, i) => found.findIndex((other) => other.file === file) === i);
  return firsts.sort((a, b) => Number(b.isTest) - Number(a.isTest));
}
