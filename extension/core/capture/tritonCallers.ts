// Follows names and imports from a Triton kernel, through its wrappers, to the tests and benchmarks that use them.
import type { Outline, Part } from '../python/outline';
import type { File } from '../source/preprocessor';

const MAX_DEPTH = 8;
const MAX_NAMES = 200;

const TEST_FILE = /\/(?:test_[^/]*|[^/]*_test)\.py$/;
const PROGRAM_FILE = /\/(?:test|bench|example|tutorial)[^/]*(?:\/[^/]+){0,2}\.py$|_(?:test|bench\w*)\.py$/;
const BACKWARD = /\.backward$|(?:^|\.)(?:autograd\.grad|gradcheck)$|^grad$/;
/** Words that say nothing about which operation a file is for. */
const PLAIN_WORDS = /^(?:test|bench|benchmark|kernels?|triton|ops?|fwd|bwd|forward|backward|utils?|py|)$/;

/** A top-level name of a file that leads to the kernel. */
interface Lead {
  readonly file: string;
  readonly name: string;
  /** How many functions lie between it and the kernel. */
  readonly depth: number;
  /** Whether it gets to the kernel only in a backward pass, which its caller must start. */
  readonly needsBackward: boolean;
  /** The outermost function on the way that is not part of a test or benchmark. */
  readonly wrapper: string;
}

export interface TritonProgram {
  readonly file: string;
  /** The tests that lead to the kernel, as pytest takes them after `::`. A script has none. */
  readonly tests: readonly string[];
  readonly wrapper: string;
}

export interface TritonCallers {
  /** The other files whose functions lead to the kernel, the most direct first. Programs are left out. */
  readonly wrapperFiles: readonly string[];
  /** The likeliest come first. */
  readonly programs: readonly TritonProgram[];
}

/** Whether a module's name, as the file `from` writes it, can mean `file`. */
function means(module: string, from: string, file: string): boolean {
  const [, dots = '', rest = ''] = /^(\.*)(.*)/.exec(module) ?? [];
  const path = file.replace(/(?:\/__init__)?\.py$/, '');
  const names = rest.split('.').filter(Boolean);
  if (dots === '') return names.length > 0 && path.endsWith(`/${names.join('/')}`);
  return path === [...from.split('/').slice(0, -dots.length), ...names].join('/');
}

/** The names under which a file imports the lead itself. */
function aliasesOf(lead: Lead, file: string, { imports }: Outline): string[] {
  return imports.flatMap(({ alias, dotted }) => {
    const name = alias === '*' ? '*' : lead.name;
    const isLead = dotted.endsWith(`.${name}`);
    const module = dotted.slice(0, -name.length).replace(/(?<=\w)\.$/, '');
    return isLead && means(module, file, lead.file) ? [alias === '*' ? lead.name : alias] : [];
  });
}

function isUsedBy(lead: Lead, part: Part, file: string, { imports }: Outline): boolean {
  return [...part.uses].some((use) => {
    if (!use.includes(lead.name)) return false;
    const names = use.split('.');
    const at = names.indexOf(lead.name);
    if (at === 0) return file === lead.file;
    const module = imports.find(({ alias }) => alias === names[0])?.dotted;
    return (
      at > 0 && module !== undefined && means([module, ...names.slice(1, at)].join('.'), file, lead.file)
    );
  });
}

/** A test may leave the backward pass to a function of its file, or to one that it imports for that. */
function startsBackward(part: Part, { parts }: Outline): boolean {
  const called = parts.filter(({ name, isFunction }) => isFunction && name && part.uses.has(name));
  return [part, ...called].some(({ uses }) =>
    [...uses].some((use) => BACKWARD.test(use) || /^(?:run|check|assert|verify)\w*_backward/.test(use)),
  );
}

const wordsOf = (text: string): string[] =>
  text
    .toLowerCase()
    .split(/[^a-z\d]+/)
    .filter((word) => !PLAIN_WORDS.test(word));

/** The share of a program's name that the kernel's name, file or folder has too. */
function likeness(program: string, kernel: { name: string; file: string }): number {
  const own = new Set(wordsOf([...kernel.file.split('/').slice(-2), kernel.name].join(' ')));
  const words = wordsOf(program.slice(program.lastIndexOf('/')));
  return words.filter((word) => own.has(word)).length / Math.max(words.length, 1);
}

/** `files` include the kernel's own. `root` is their project's folder, whose own name says nothing about them. */
export async function tritonCallersOf(
  kernel: { name: string; file: string },
  files: readonly File[],
  root: string,
  outlineOf: (file: File) => Promise<Outline>,
): Promise<TritonCallers> {
  const leads: Lead[] = [{ ...kernel, depth: 0, needsBackward: false, wrapper: kernel.name }];
  const programs = new Map<string, TritonProgram & { tests: string[]; depth: number }>();
  const wrapperFiles = new Set<string>();
  const withStars = new Set(files.filter(({ text }) => text.includes('import *')));
  const isKnown = ({ file, name, needsBackward }: Lead): boolean =>
    leads.some((each) => each.file === file && each.name === name && (needsBackward || !each.needsBackward));
  const note = ({ file, depth, wrapper }: Lead, test?: string): void => {
    const program = programs.get(file) ?? { file, tests: [], wrapper, depth };
    if (test !== undefined && !program.tests.includes(test)) program.tests.push(test);
    programs.set(file, program);
  };

  for (const [index, lead] of leads.entries()) {
    if (index === MAX_NAMES) break;
    for (const each of files.filter((file) => withStars.has(file) || file.text.includes(lead.name))) {
      const { path: file } = each;
      const outline = await outlineOf(each);
      const hasTests = TEST_FILE.test(file) || outline.imports.some(({ alias }) => alias === 'pytest');
      const isProgram = file !== kernel.file && PROGRAM_FILE.test(file.slice(root.length));
      // An import adds no depth, so it is followed before anything deeper.
      const imported = aliasesOf(lead, file, outline).map((name) => ({ ...lead, file, name }));
      leads.splice(index + 1, 0, ...imported.filter((other) => !isKnown(other)));

      for (const part of outline.parts.filter((other) => isUsedBy(lead, other, file, outline))) {
        const { name, method, isFunction, decorators } = part;
        if (/\bjit\b|\bmark\.skip\b/.test(decorators)) continue;
        const needsBackward = method === 'backward' || (lead.needsBackward && !startsBackward(part, outline));
        const next = { ...lead, file, depth: lead.depth + 1, needsBackward };
        if (hasTests && isFunction && (method ?? name)?.startsWith('test')) {
          if (!needsBackward) note(next, [name, method].filter(Boolean).join('::'));
          continue;
        }
        const isStatement = !isFunction && (name === undefined || lead.file === file);
        if (isProgram && isStatement && !needsBackward && !TEST_FILE.test(file)) note(next);
        if (name === undefined || next.depth > MAX_DEPTH || isKnown({ ...next, name })) continue;
        leads.push({ ...next, name, wrapper: isProgram ? lead.wrapper : name });
        if (!isProgram && file !== kernel.file) wrapperFiles.add(file);
      }
    }
  }
  // A file that is named for the kernel is its own test. Others may use it only under some option.
  const ranked = [...programs.values()].sort(
    (a, b) =>
      likeness(b.file, kernel) - likeness(a.file, kernel) ||
      Number(b.tests.length > 0) - Number(a.tests.length > 0) ||
      a.depth - b.depth,
  );
  return {
    wrapperFiles: [...wrapperFiles],
    programs: ranked.map(({ file, tests, wrapper }) => ({ file, tests, wrapper })),
  };
}
