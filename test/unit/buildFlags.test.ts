import {
  mkdirSync,
  mkdtempSync,
  realpathSync,
  rmSync,
  symlinkSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { sortFlags } from '../../extension/core/compile/flags';
import { buildFlagsOf } from '../../extension/engine/backends/cuda/compile/buildFlags';

const DATABASE = 'build/compile_commands.json';
const PROPERTIES = '.vscode/c_cpp_properties.json';

let root: string;
beforeEach(() => void (root = realpathSync(mkdtempSync(join(tmpdir(), 'kernel lens é-')))));
afterEach(() => {
  vi.useRealTimers();
  vi.restoreAllMocks();
  rmSync(root, { recursive: true });
});

const at = (name: string) => join(root, name);
function write(name: string, content: unknown = ''): void {
  mkdirSync(dirname(at(name)), { recursive: true });
  writeFileSync(
    at(name),
    typeof content === 'string' || content instanceof Buffer ? content : JSON.stringify(content),
  );
}
const entry = (file: string, command: string | string[]) => ({
  directory: at('build'),
  file: `../${file}`,
  [typeof command === 'string' ? 'command' : 'arguments']: command,
});
const flagsOf = (file = 'src/a.cu') => buildFlagsOf(at(file), root);
const definesOf = (file?: string) => sortFlags(flagsOf(file).flags).defines;
function given(command: string | string[]) {
  write(DATABASE, [entry('src/a.cu', command)]);
  return flagsOf();
}

test('a project with neither file has no flags and no problem', () => {
  expect(flagsOf()).toEqual({ flags: [], from: undefined, problems: [] });
});

describe('compile_commands.json', () => {
  test("a command as CMake writes it gives its device flags, and its options files' too", () => {
    for (const name of [
      'my include/config.h',
      'vendor/v.h',
      'cuda/cuda_runtime_api.h',
      'cuda/driver_types.h',
      'cuda/cccl/c.h',
    ])
      write(name);
    write(
      'build/includes.rsp',
      `-isystem=../vendor -I"${at('my include')}"\n-isystem ../cuda -I../cuda/cccl -I../gone @more.rsp`,
    );
    write('build/more.rsp', '-DMORE @more.rsp');
    const { flags, from, problems } = given(
      String.raw`/opt/bin/nvcc -forward-unknown-to-host-compiler -DNAME=\"a\" -DA=1,B=2 -DOLD -UOLD --options-file includes.rsp -include config.h -O3 -std=gnu++20 "--generate-code=arch=compute_52,code=[sm_52]" "--generate-code=arch=compute_89,code=[compute_89,sm_89]" -use_fast_math -maxrregcount 64 -Xptxas -v,-dlcm=cg --expt-relaxed-constexpr -x cu -c ../src/a.cu -o a.o`,
    );
    expect([from, problems]).toEqual([at(DATABASE), []]);
    expect(sortFlags(flags)).toMatchObject({
      includePaths: [at('my include'), at('vendor')],
      forcedIncludes: [at('my include/config.h')],
      defines: ['NAME="a"', 'A=1', 'B=2', 'MORE'],
      archs: ['sm_89'],
      nvcc: [
        '-UOLD',
        '-std=c++20',
        '--use_fast_math',
        '--maxrregcount=64',
        '-Xptxas=-dlcm=cg',
        '--expt-relaxed-constexpr',
      ],
    });
  });

  test.each([
    '-ccbin /bin/other --compiler-bindir=/bin/other',
    '-Xcompiler -DHOST --compiler-options -DHOST -Xcompiler=-fplugin=x.so -Xclang -load',
    '-Xptxas -o,out -Xptxas=--output-file=out -Xptxas -g',
    '-G -rdc=true -dc -dlto -gencode arch=lto,code=lto_90 -o out --keep --run',
    "'--maxrregcount=1;x' '-std=c++17 x' '-UA;x' --ftz=maybe --expt-other",
    '-D -I',
  ])('nothing of `%s` gets through', (flags) => {
    expect(given(`nvcc ${flags}`).flags).toEqual([]);
  });

  test('no flag hides inside a macro or a path', () => {
    write('a -G/a.h');
    const sorted = sortFlags(given(['nvcc', '-DA=1 -ccbin=other', '-I../a -G']).flags);
    expect(sorted).toMatchObject({ defines: ['A=1 -ccbin=other'], includePaths: [at('a -G')], nvcc: [] });
  });

  test('what a shell would expand is left out, and reported', () => {
    write('$(x)/a.h');
    const { flags, problems } = given(['nvcc', '-DA=`x`', '-DB=1\n2', '-I../$(x)']);
    expect(flags).toEqual([]);
    expect(problems).toEqual(['macro A', 'macro B', 'a path'].map((what) => expect.stringContaining(what)));
  });

  test('a macro with a name outside ASCII is left out, and reported', () => {
    expect(given(['nvcc', '-DGRÖSSE=4'])).toMatchObject({
      flags: [],
      problems: [expect.stringMatching(/"GRÖSSE".* not of ASCII letters/)],
    });
  });

  test('a header or an unlisted file takes the nearest CUDA entry, and its namesake first', () => {
    write(DATABASE, [
      entry('src/deep/d.cu', 'nvcc -DDEEP'),
      entry('src/host.cpp', 'g++ -DHOST'),
      entry('src/a.cu', 'nvcc -DA'),
      entry('src/b.cu', 'nvcc -DB'),
      entry('other/c.cpp', 'clang++ -x cuda -DC=f(1)'.split(' ')),
    ]);
    const files = ['src/new.cu', 'src/b.cuh', 'src/deep/x/y.h', 'other/z.h', 'src/host.cpp'];
    expect(files.flatMap((file) => definesOf(file))).toEqual(['A', 'B', 'DEEP', 'C=f(1)', 'HOST']);
  });

  test.each([
    'compile_commands.json',
    'src/build-release/compile_commands.json',
    'out/build/linux/compile_commands.json',
  ])('it is found at %s', (name) => {
    write(name, [entry('src/a.cu', 'nvcc')]);
    expect(flagsOf().from).toBe(at(name));
  });

  test('it is not looked for above the root', () => {
    given('nvcc');
    expect(buildFlagsOf(at('src/a.cu'), at('src')).from).toBeUndefined();
  });

  test('one that lists the file, also behind a link, wins over a nearer one that does not', () => {
    write('src/a.cu');
    symlinkSync(at('src'), at('link'));
    write('src/compile_commands.json', [entry('src/b.cu', 'nvcc -DB')]);
    given('nvcc -DA');
    expect(definesOf('link/a.cu')).toEqual(['A']);
  });

  test('it is parsed once, and again when it changes', () => {
    vi.setSystemTime(Date.now() + 60_000);
    const parse = vi.spyOn(JSON, 'parse');
    given('nvcc -DA');
    expect(definesOf()).toEqual(['A']);
    expect(parse).toHaveBeenCalledOnce();
    given('nvcc -DLONGER');
    expect(definesOf()).toEqual(['LONGER']);
  });
});

describe('c_cpp_properties.json', () => {
  const TEXT = `\ufeff{
    // Shared with the team.
    "env": { "base": "\${workspaceFolder}/libs", "libs": ["\${base}/a", "\${env:base}\\\\b"], },
    "configurations": [
      { "name": "Win32", "defines": ["WINDOWS"] },
      {
        "name": "Linux",
        "includePath": ["\${default}", "\${workspaceFolder}/**", "\${libs}", "gone"],
        "defines": ["PAIR=1,2", "__CUDACC__", "__CUDA_ARCH__=800"],
        "compilerPath": "/bin/other",
        "compilerArgs": ["--fmad false", "-ccbin", "/bin/other"],
        "cppStandard": "c++17",
        "compileCommands": "\${workspaceFolder}/elsewhere/commands.json",
      },
    ],
  }`;

  test.each(['utf8', 'utf16le'] as const)('saved as %s, it gives its Linux configuration', (encoding) => {
    write('libs/a/a.h');
    write('libs/b/b.h');
    write(PROPERTIES, Buffer.from(TEXT, encoding));
    expect(flagsOf()).toEqual({
      flags: [
        '-I',
        root,
        '-I',
        at('libs/a'),
        '-I',
        at('libs/b'),
        '-D',
        'PAIR=1,2',
        '-std=c++17',
        '--fmad=false',
      ],
      from: at(PROPERTIES),
      problems: [],
    });
  });

  test('the database that it names comes before all else', () => {
    write(PROPERTIES, TEXT);
    write('elsewhere/commands.json', [entry('src/a.cu', 'nvcc -DNAMED')]);
    expect(given('nvcc -DFOUND').flags).toEqual(['-D', 'NAMED']);
  });

  test('it serves when the database is broken', () => {
    write(PROPERTIES, { configurations: [{ name: 'Mac', defines: ['FIRST'] }] });
    write(DATABASE, '[');
    expect(flagsOf()).toMatchObject({ flags: ['-D', 'FIRST'], problems: [expect.any(String)] });
  });
});

test.each([
  [DATABASE, '[{', 'it is not JSON'],
  [DATABASE, '[{"file": 1}]', 'it is not a list of compile commands'],
  [DATABASE, '[{"directory": "..", "file": "a.cu", "command": "nvcc ${"}]', 'a command in it is malformed'],
  [PROPERTIES, '{\n"configurations": [}', 'line 2 is not JSON'],
  [PROPERTIES, 'null', 'it has no usable list of configurations'],
  [
    PROPERTIES,
    '{"env": {"a": ["${a}", "${a}"]}, "configurations": [{"defines": ["${a}"]}]}',
    'its variables refer to themselves, or expand to over 4 MiB',
  ],
])('%s that holds %j is reported: %s', (name, text, reason) => {
  write(name, text);
  expect(flagsOf()).toEqual({
    flags: [],
    from: undefined,
    problems: [`Cannot read ${at(name)}: ${reason}.`],
  });
});

test('an oversized file is reported with its limit, and a missing options file by its name', () => {
  expect(given('nvcc -DA @gone.rsp')).toMatchObject({
    flags: ['-D', 'A'],
    problems: [expect.stringContaining(at('build/gone.rsp'))],
  });
  truncateSync(at(DATABASE), 65 << 20);
  expect(flagsOf().problems).toEqual([`Cannot read ${at(DATABASE)}: it is over the limit of 64 MiB.`]);
});
