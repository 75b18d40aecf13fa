import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { readCases } from '../../extension/core/launch/annotation';
import { readPythonCases } from '../../extension/core/python/annotation';
import { indexPython } from '../../extension/core/python/kernels';
import { indexSource } from '../../extension/core/source/kernels';
import { LineIndex } from '../../extension/core/source/positions';
import { buildFlagsOf } from '../../extension/engine/backends/cuda/compile/buildFlags';
import { readText } from '../../extension/engine/system/files';
import { TraceFile } from '../../extension/engine/trace/traceFile';
import { ROOT } from '../../scripts/project';
import { scratchFolder } from '../support/scratch';
import { drawing } from '../support/traces';

const { folder, write } = scratchFolder();

const BOM = '\ufeff';
const crlf = (text: string): string => text.replaceAll('\n', '\r\n');
const utf16 = (text: string): Buffer => Buffer.from(text, 'utf16le');

const FORMS: [string, (text: string) => string | Buffer][] = [
  ['CRLF', crlf],
  ['CR', (text) => text.replaceAll('\n', '\r')],
  ['two kinds of line end', (text) => text.replace(/\n(.*\n)/g, '\r\n$1')],
  ['spaces at the ends of lines', (text) => text.replace(/(?<!\\)\n/g, ' \t\n')],
  ['no last line end', (text) => text.trimEnd()],
  ['a BOM and CRLF', (text) => BOM + crlf(text)],
  ['UTF-16 LE', (text) => utf16(BOM + crlf(text))],
  ['UTF-16 BE', (text) => utf16(BOM + text).swap16()],
];

/** Each kernel's name, line and annotation. */
function kernelsIn(path: string): unknown[] {
  const text = readText(path);
  const lines = new LineIndex(text);
  const kernels = path.endsWith('.py')
    ? indexPython(text).kernels.map((kernel) => ({ kernel, cases: readPythonCases(kernel.comments) }))
    : indexSource(text).kernels.map((kernel) => ({ kernel, cases: readCases(kernel) }));
  return kernels.map(({ kernel, cases }) => [
    kernel.qualifiedName,
    lines.lineOf(kernel.nameSpan.start),
    JSON.stringify(cases, (key, value: unknown) => {
      if (key === 'start' || key === 'end') return lines.lineOf(value as number);
      return value instanceof Map ? [...value] : typeof value === 'bigint' ? String(value) : value;
    }),
  ]);
}

const TRACE = gunzipSync(readFileSync(join(ROOT, 'test/fixtures/traces/two-streams.json.gz')))
  .toString()
  .replaceAll('aten::', 'größe::');

async function traceIn(content: string | Buffer): Promise<unknown> {
  const file = await TraceFile.open(write('trace.json', content));
  const trace = await file.read();
  const args = await file.argumentsAt(trace.offset[trace.devices[0]!.work.at(-1)!]!);
  return { drawn: drawing(trace), warnings: trace.warnings, args };
}

const DEFINES = ['N=4', 'URL=a//b/*c*/', 'UNIT="µs"'];
const PROPERTIES = JSON.stringify({ configurations: [{ name: 'Linux', defines: DEFINES }] }, undefined, 2);
const FLAGS = { flags: DEFINES.flatMap((define) => ['-D', define]), problems: [] };

function flagsWith(name: string, content: string | Buffer): unknown {
  const project = name.replace(/\W/g, '');
  write(join(project, name), content);
  const { flags, problems } = buildFlagsOf(join(folder, project, 'k.cu'), join(folder, project));
  return { flags, problems };
}

describe.each(FORMS)('saved with %s', (_, save) => {
  test('each example has the same kernels and annotations', () => {
    for (const name of readdirSync(join(ROOT, 'examples')).filter((each) => /\.(?:cu|py)$/.test(each))) {
      const path = join(ROOT, 'examples', name);
      const clean = kernelsIn(path);
      expect(clean).not.toEqual([]);
      expect(kernelsIn(write(name, save(readFileSync(path, 'utf8')))), name).toEqual(clean);
    }
  });

  test('a trace is the same, plain or gzipped', async () => {
    const clean = await traceIn(TRACE);
    expect(await traceIn(save(TRACE))).toEqual(clean);
    expect(await traceIn(gzipSync(save(TRACE)))).toEqual(clean);
  });

  test('c_cpp_properties.json gives the same flags', () => {
    const commented = `// Shared with the team.\n${PROPERTIES}\n`;
    expect(flagsWith('.vscode/c_cpp_properties.json', save(commented))).toEqual(FLAGS);
  });

  test('compile_commands.json gives the same flags', () => {
    const entries = [{ directory: '.', file: 'k.cu', arguments: ['nvcc', ...FLAGS.flags] }];
    expect(flagsWith('compile_commands.json', save(JSON.stringify(entries, undefined, 2)))).toEqual(FLAGS);
  });
});

test('UTF-16 without a byte order mark is refused by that name', async () => {
  expect(() => readText(write('bare.cu', utf16('__global__ void k() {}')))).toThrow('with a byte order mark');
  await expect(traceIn(utf16(TRACE))).rejects.toThrow('UTF-16 without a byte order mark');
});

test('one Latin-1 byte changes no other character', () => {
  const [before, after] = ['// größe ', '\nconst char* unit = "µs";\n'];
  const bytes = Buffer.concat([Buffer.from(before), Buffer.from([0xe9]), Buffer.from(after)]);
  expect(readText(write('mixed.cu', bytes))).toBe(`${before}\ufffd${after}`);
});

test.each([
  ['k.cu', 'int~a~=~sizeof("x~y") + \'~\';', 'int a = sizeof("x~y") + \'~\';'],
  ['k.cu', '#define~S~"x~y"\nauto~r = R"(x~"~y)";', '#define S "x~y"\nauto r = R"(x~"~y)";'],
  ['k.py', 's~=~\'a long text~that stays\'~+~"""x\n~y"""', 's = \'a long text~that stays\' + """x\n~y"""'],
])('in %s, a no-break space is plain between tokens and stays in a literal: %j', (name, text, read) => {
  const spaced = (marked: string) => marked.replaceAll('~', '\u00a0');
  expect(readText(write(name, spaced(text)))).toBe(spaced(read));
});

test('comments and trailing commas anywhere in c_cpp_properties.json change nothing', () => {
  const lines = PROPERTIES.split('\n');
  const comment = fc.constantFrom('', ' // "a": [', ' /* }, */', '\n/* "\n*/', ' // /*');
  const endings = fc.array(fc.tuple(fc.boolean(), comment), { minLength: lines.length });
  const holds = (chosen: [boolean, string][]): void => {
    const edited = lines.map((line, i) => {
      const [hasComma, text] = chosen[i]!;
      return line + (hasComma && /^ *[\]}]/.test(lines[i + 1] ?? '') ? ',' : '') + text;
    });
    expect(flagsWith('.vscode/c_cpp_properties.json', edited.join('\n'))).toEqual(FLAGS);
  };
  fc.assert(fc.property(endings, holds), { seed: 1 });
});

test('a value of the wrong type in c_cpp_properties.json is named', () => {
  expect(flagsWith('.vscode/c_cpp_properties.json', PROPERTIES.replace('"Linux"', 'null'))).toEqual({
    flags: [],
    problems: [expect.stringContaining('`configurations.0.name` has the wrong type')],
  });
});
