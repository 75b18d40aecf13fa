// The bytes that a struct is passed as. The expected offsets follow from C++'s rules of alignment.
import { afterAll, expect, test } from 'vitest';
import type { Code } from '../../extension/core/history/record';
import type { Plan } from '../../extension/core/launch/plan';
import { standInBench } from '../support/standIn';

const bench = standInBench();
afterAll(() => bench.dispose());

async function pass(declarations: string, value: string) {
  let code: Code | undefined;
  const text = `${declarations}\n// @bench k<<<1, 1>>>(${value})\n__global__ void k(P p) {}\n`;
  const result = await bench.runText(text, { inspectOnly: true, onCode: (given) => (code = given) });
  const plan = code?.plan as Plan | undefined;
  const bytes = Buffer.from(plan?.parameters[0]?.hex ?? '', 'hex');
  const words = Array.from({ length: bytes.length / 4 }, (_, i) => bytes.readInt32LE(4 * i));
  return { result, plan, words };
}

test.each([
  ['in any order', 'struct P { int a, b, c; };', '{.c = 3, .a = 1}', [1, 0, 3]],
  ['with its type', 'struct P { int a, b; };', 'P{.b = 2,}', [0, 2]],
  [
    'with base classes',
    'struct A { int a; }; struct B { char b; }; struct P : A, B { long long c; };',
    '{.a = 1, .b = 2, .c = 3}',
    [1, 2, 3, 0],
  ],
  [
    'with inner structs and arrays',
    'struct In { int x, y; }; struct P { In one, two; struct { int z; } three; int list[2]; };',
    '{.one = {.y = 2}, .two{3, 4}, .three.z = 5, .list = {6, 7}}',
    [0, 2, 3, 4, 5, 6, 7],
  ],
  ['with a union', 'struct P { int a; union { int b; float c; }; };', '{.c = 1.0f}', [0, 0x3f800000]],
  [
    'over its defaults',
    'struct In { int x, y; }; struct P { int a = 7, b = 8; In in = {1, 2}; dim3 size; };',
    '{.b = 0, .in = {.x = 3}}',
    [7, 0, 3, 0, 1, 1, 1],
  ],
  [
    'over what its constructor sets',
    'struct P { float* x; int a, b; __host__ __device__ constexpr P() : x(), a(5), b(6) {} };',
    '{.b = 1}',
    [0, 0, 5, 1],
  ],
])('a struct is filled by name %s', async (_, declarations, value, expected) => {
  const { result, words } = await pass(declarations, value);
  expect(words, result.message).toEqual(expected);
});

test("a field's buffer takes the field's type and name", async () => {
  const { result, plan } = await pass(
    'struct A { double* data; }; struct P : A { int rows; };',
    '{.rows = 4, .data = rand(5)}',
  );
  expect(plan?.allocations, result.message).toMatchObject([{ name: 'p.data', sizeBytes: 40 }]);
  expect(result.launch?.arguments[0]?.value).toBe('{.rows = 4, .data = rand(5)}');
});

const upTo = (count: number) => Array.from({ length: count }, (_, i) => i + 1);
const structOf = (count: number) => `struct P { int ${upTo(count).map((i) => `f${i}`)}; };`;

test.each([32, 33, 400])('a struct of %i fields is filled in order', async (count) => {
  const { result, words } = await pass(structOf(count), `{${upTo(count - 1)}}`);
  expect(words, result.message).toEqual([...upTo(count - 1), 0]);
});

test('a struct of 600 fields is filled by name', async () => {
  const { result, words } = await pass(structOf(600), `{${upTo(600).map((i) => `.f${i} = ${i}`)}}`);
  expect(words, result.message).toEqual(upTo(600));
});

test.each([
  ['struct P { int a; };', '{.b = 1}', 'has no member "b"'],
  ['struct P { int a; };', '{.a = 1, .a = 2}', '`.a` is given twice'],
  ['struct P { int a, b; };', '{.a = 1, 2}', "Expected a field's name"],
  ['struct P { int a, b; };', '{1, .b = 2}', 'Name either all the fields'],
  ['struct P { int a; };', '{.a = 1.5}', '`p.a` is `int` and needs a whole number'],
  ['struct P { int a : 3; };', '{.a = 1}', 'cannot be filled by name'],
  ['struct P { dim3 size; };', '{.size = {.y = 2}}', 'needs a value without named fields'],
  ['int seed(); struct P { int a, b = seed(); };', '{.a = 1}', 'cannot be filled by name'],
  ['struct A { int a; }; struct P : A { int b; };', '{{1}, 2}', 'With base classes, name the fields'],
])('with %s, %s is an error of the annotation', async (declarations, value, message) => {
  const { result } = await pass(declarations, value);
  expect(result.diagnostics, result.message).toMatchObject([
    { source: 'annotation', line: 2, message: expect.stringContaining(message) },
  ]);
});
