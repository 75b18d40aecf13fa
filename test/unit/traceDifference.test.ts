import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { sum } from '../../extension/core/aggregation';
import { compare } from '../../extension/core/trace/difference/comparison';
import type { Difference } from '../../extension/core/trace/difference/difference';
import { placesOf } from '../../extension/core/trace/difference/places';
import { findSteps } from '../../extension/core/trace/difference/stepChoice';
import { variationOf } from '../../extension/core/trace/difference/variation';
import { headlineOf, remarkOn } from '../../extension/core/trace/difference/wording';
import {
  iterationStarts,
  launchedWhileIdle,
  operatorOf,
  recording,
  withExtraKernel,
  withHostWait,
  withSlower,
  withSteps,
  workIn,
} from '../support/plantedTraces';
import { call, host, kernel, readTrace } from '../support/traces';

const compared = (older: object[], newer: object[], steps: { old?: string; new?: string } = {}) => {
  const traces = { old: readTrace(older), new: readTrace(newer) };
  return compare(traces, findSteps(traces, { old: steps.old, new: steps.new }));
};
const differenceOf = (...given: Parameters<typeof compared>): Difference =>
  compared(...given).devices[0].difference;
const changes = ({ rows }: Difference): [string, number][] =>
  rows.filter(({ deltaUs }) => deltaUs !== 0).map(({ name, deltaUs }) => [name, deltaUs]);

/** A kernel, its length, and the operators around its launch from the outermost, each as a name and sizes. */
type Launch = [name: string, us: number, ...operators: string[]];

/** Steps in which the kernels run back to back. They are all launched in a step's first microsecond. */
function program(steps: Launch[][], { marks = true, firstStep = 1 } = {}): object[] {
  const events: object[] = [];
  let [nowUs, id] = [0, 0];
  for (const [step, launches] of steps.entries()) {
    const startUs = nowUs;
    for (const [i, [name, us, ...operators]] of launches.entries()) {
      const atUs = startUs + i / 32;
      for (const [depth, operator] of operators.entries()) {
        const [own = '', ...sizes] = operator.split(' ');
        const args = sizes.length > 0 ? { 'Input Dims': [sizes.map(Number)], 'Input type': ['float'] } : {};
        events.push({ ...host('cpu_op', own, atUs, atUs + 0.03 - depth * 0.002), args });
      }
      events.push(call('cudaLaunchKernel', atUs, atUs + 0.01, ++id), kernel(name, nowUs, (nowUs += us), id));
    }
    if (marks) events.push(host('user_annotation', `ProfilerStep#${firstStep + step}`, startUs, nowUs));
  }
  return events;
}
const stepsOf = (...lengthsUs: number[]): Launch[][] => lengthsUs.map((us) => [['work', us]]);
const oneStep = (older: Launch[], newer: Launch[]): Difference =>
  differenceOf(program([older]), program([newer]));

describe.each([
  ['whole', (events: ReturnType<typeof recording>) => events, 3],
  ['by steps', withSteps, 1],
])('a slowdown planted in a recording that is compared %s', (_, marked, iterations) => {
  const transformer = recording('transformer-stack');
  const convolutions = recording('conv-train');
  const planted = (older: typeof transformer, newer: typeof transformer) => {
    const {
      devices: [device],
    } = compared(marked(older), marked(newer));
    return {
      ...device.difference,
      first: device.difference.rows[0]!,
      places: placesOf(device, 0),
      headline: headlineOf(device.difference),
    };
  };

  test("one shape of a matmul is the first row, apart from its kernel's other calls", () => {
    const calls = workIn(transformer).filter(
      ({ name }) => name === 'nvjet_sm90_tst_256x128_64x4_1x2_h_bz_coopA_bias_TNT',
    );
    const sizesOf = (work: (typeof calls)[number]) =>
      operatorOf(transformer, work)!.args!['Input Dims'] as number[][];
    const slowed = calls.filter((work) => String(sizesOf(work)) === String(sizesOf(calls[0]!)));
    expect([slowed.length, calls.length]).toEqual([3, 9]);
    const { first, rows, totalUs, headline } = planted(transformer, withSlower(transformer, slowed, 40));
    expect(first).toMatchObject({
      fullName: calls[0]!.name,
      operator: 'aten::addmm',
      new: { calls: iterations },
    });
    expect(first.shapes).toContain(sizesOf(calls[0]!)[2]!.join(', '));
    expect(first.deltaUs).toBeCloseTo(40 * iterations, 2);
    expect(totalUs).toBeCloseTo(40 * iterations, 2);
    const rest = rows.findLast(({ fullName }) => fullName === first.fullName)!;
    expect(rest.new.calls).toBe(2 * iterations);
    expect(rest.deltaUs).toBeCloseTo(0, 2);
    expect(headline).toContain('in `aten::addmm ');
  });

  test('a kernel that is slower in all its shapes stays one row', () => {
    const calls = workIn(transformer).filter(({ name }) => name.includes('direct_copy_kernel_cuda'));
    const slowed = calls.filter(({ name }) => name === calls[0]!.name);
    const { first } = planted(transformer, withSlower(transformer, slowed, 10));
    expect(first.fullName).toBe(calls[0]!.name);
    expect(first.deltaUs).toBeCloseTo((10 * slowed.length * iterations) / 3, 2);
  });

  test.each([
    ['with shapes', transformer],
    ['without shapes', convolutions],
  ])('an extra kernel is the first row, %s', (_name, events) => {
    const { first, headline, places } = planted(
      events,
      withExtraKernel(events, launchedWhileIdle(events), 'check_finite', 90),
    );
    expect(first).toMatchObject({ name: 'check_finite', old: { calls: 0 }, new: { calls: iterations } });
    expect(first.deltaUs).toBeCloseTo(90 * iterations, 2);
    expect(headline).toMatch(/`check_finite`.* is new/);
    expect([places.old.event, places.new.event?.fullName]).toEqual([undefined, 'check_finite']);
  });

  test.each([
    ['data loading', 'user_annotation', 'enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__'],
    ['host synchronisation', 'cuda_runtime', 'cudaStreamSynchronize'],
    ['launch-bound', 'cpu_op', 'aten::nonzero'],
  ])('%s is the first row, and leads to the gap', (cause, cat, name) => {
    for (const events of [transformer, convolutions]) {
      const { first, totalUs, places } = planted(
        events,
        withHostWait(events, launchedWhileIdle(events), { cat, name }, 700),
      );
      expect(first).toMatchObject({ kind: 'idle', name: cause });
      expect(first.deltaUs / iterations).toBeCloseTo(700, 0);
      expect(totalUs).toBeCloseTo(700 * iterations, 2);
      const [oldUs, newUs] = [places.old.range!, places.new.range!].map(
        ({ startUs, endUs }) => endUs - startUs,
      );
      expect(newUs! - oldUs!).toBeCloseTo(700, 2);
    }
  });
});

test('a recording without operators is compared by its kernels, and a row leads to the call that grew', () => {
  const events = recording('conv-train').filter(({ cat }) => cat !== 'cpu_op');
  const slowed = workIn(events).filter(({ cat }) => cat === 'kernel')[50]!;
  const {
    devices: [device],
  } = compared(events, withSlower(events, [slowed], 25));
  expect(device.difference.rows[0]).toMatchObject({ fullName: slowed.name, deltaUs: expect.closeTo(25, 2) });
  const places = placesOf(device, 0);
  for (const side of ['old', 'new'] as const) {
    expect(device.subjects[side].trace.startUs[places[side].event!.slice]).toBeCloseTo(slowed.ts, 2);
    expect(places[side].zoom!.endUs - places[side].zoom!.startUs).toBeCloseTo(4 * (slowed.dur! + 25), 2);
  }
});

describe('what is compared', () => {
  test('steps are compared by their means, however many each trace has', () => {
    const difference = differenceOf(program(stepsOf(99, 101)), program(stepsOf(129, 130, 131, 130)));
    expect(difference).toMatchObject({ basis: 'step', totalUs: 30, variation: { verdict: 'larger' } });
    expect(headlineOf(difference)).toBe(
      'A step takes 30.0 µs longer in the new trace (100 µs → 130 µs, +30%), because `work` takes 30.0 µs more, at 130 µs a call instead of 100 µs.',
    );
  });

  test('a change that the steps vary by anyway is said to be within their variation', () => {
    const difference = differenceOf(program(stepsOf(90, 110, 100)), program(stepsOf(95, 115, 105)));
    expect(headlineOf(difference)).toContain('+5%), which is within the variation between steps');
  });

  test("the margin is Welch's 95% interval, and unknown for single steps", () => {
    // Both variances are 100, so the error is sqrt(200 / 3), with 4 degrees of freedom.
    expect(variationOf({ old: [90, 100, 110], new: [190, 200, 210] }, 100).marginUs).toBeCloseTo(22.67, 1);
    expect(variationOf({ old: [100], new: [200] }, 100).verdict).toBe('unknown');
  });

  test('a warm-up is left out and named, while a slow step in the middle counts', () => {
    const usual = program(stepsOf(100, 100, 100, 100));
    expect(differenceOf(usual, program(stepsOf(900, 100, 100, 100)))).toMatchObject({
      totalUs: 0,
      notes: ['ProfilerStep#1 of the new trace is left out as a warm-up, because it took 900 µs.'],
    });
    expect(differenceOf(program(stepsOf(140, 100, 100)), program(stepsOf(160, 100, 100))).totalUs).toBe(0);
    expect(differenceOf(usual, program(stepsOf(100, 900, 100, 100)))).toMatchObject({
      totalUs: 200,
      notes: [],
    });
  });

  test('overlapping steps are timed from end to end, with all their calls', () => {
    // The GPU lags, so each step's copy runs early in the step before it.
    const steps = (us: number) =>
      [0, 1, 2, 3].flatMap((i) => [
        host('user_annotation', `ProfilerStep#${i}`, 10 * i, 10 * i + 10),
        ...[
          call('cudaLaunchKernel', 10 * i, 10 * i + 1, 2 * i + 1),
          kernel('prefetch', 10 * i + 1, 10 * i + 2, 2 * i + 1, 20),
        ],
        ...[
          call('cudaLaunchKernel', 10 * i + 2, 10 * i + 3, 2 * i + 2),
          kernel('work', 70 + us * i, 70 + us * (i + 1), 2 * i + 2),
        ],
      ]);
    const difference = differenceOf(steps(100), steps(120));
    expect([difference.old.us, difference.new.us, changes(difference)]).toEqual([100, 120, [['work', 20]]]);
    expect(difference.rows[1]).toMatchObject({ name: 'prefetch', new: { calls: 1, us: 0 } });
  });

  test('a row is not given as the reason if many others changed about as much', () => {
    const kernels = (...lengthsUs: number[]) => lengthsUs.map((us, i): Launch => [`k${'abcde'[i]}`, us]);
    const older = kernels(50, 50, 50, 50, 50);
    expect(headlineOf(oneStep(older, kernels(61, 60, 60, 60, 20)))).toContain('from many changes');
    expect(headlineOf(oneStep(older, kernels(91, 50, 50, 50, 20)))).toMatch(
      /because `ka` .*, while the rest takes 30.0 µs less\.$/,
    );
  });

  test('a last step that holds only what follows the loop is left out', () => {
    const step = Array<Launch>(5).fill(['work', 20]);
    const { totalUs, notes } = differenceOf(program([step, step]), program([step, step, [['save', 2]]]));
    expect([totalUs, notes[0]]).toEqual([0, expect.stringContaining('ProfilerStep#3 of the new trace')]);
  });

  test('one step of each trace can be chosen, and a missing one is refused with the choices', () => {
    const [older, newer] = [program(stepsOf(900, 100, 110)), program(stepsOf(950, 130), { firstStep: 7 })];
    expect(differenceOf(older, newer, { old: '1', new: '7' }).totalUs).toBe(50);
    expect(() => differenceOf(older, newer, { old: '3', new: '3' })).toThrow(
      'The new trace has no step 3. Choose from: ProfilerStep#7, ProfilerStep#8.',
    );
  });

  test('time that grew between the steps is pointed out', () => {
    const spaced = (gapUs: number) =>
      [0, 100 + gapUs].flatMap((atUs, i) => [
        host('user_annotation', `ProfilerStep#${i}`, atUs, atUs + 100),
        kernel('work', atUs, atUs + 100),
      ]);
    expect(differenceOf(spaced(1), spaced(60)).notes[0]).toContain('went from 1.00 µs to 60.0 µs');
  });

  test('a loop without steps is compared per pass if the counts differ, or if only one trace has steps', () => {
    const passes = (count: number, us: number) =>
      Array<Launch[]>(count).fill([
        ['a', us],
        ['b', 10],
      ]);
    const newer = program(passes(5, 27), { marks: false });
    for (const marks of [false, true]) {
      const difference = differenceOf(program(passes(3, 20), { marks }), newer);
      expect([difference.basis, changes(difference)]).toEqual(['repeat', [['a', 7]]]);
    }
  });

  test('loops that repeat equally often are compared whole, and their passes give the variation', () => {
    const loop = (...lengthsUs: number[]) => program(stepsOf(...lengthsUs), { marks: false });
    const older = loop(100, 90, 100, 110);
    expect(differenceOf(older, loop(105, 95, 105, 115))).toMatchObject({
      basis: 'whole',
      totalUs: 20,
      variation: { verdict: 'within' },
    });
    expect(differenceOf(older, loop(200, 190, 200, 210)).variation).toEqual({
      verdict: 'larger',
      marginUs: expect.closeTo(4 * 22.67, 0),
    });
  });

  test('a recording that lacks its last iteration is not taken for a faster one', () => {
    const events = recording('transformer-stack');
    const shorter = events.filter(({ ts }) => ts < iterationStarts(events)[2]!.ts - 30);
    const { basis, rows } = differenceOf(events, shorter);
    expect(basis).toBe('repeat');
    expect(rows.filter((row) => row.old.calls !== row.new.calls)).toEqual([]);
  });

  test('unlike work without steps is compared whole, with a doubt about the number of calls', () => {
    const older = program(
      [
        [
          ['a', 10],
          ['a', 10],
        ],
      ],
      { marks: false },
    );
    const difference = differenceOf(
      older,
      program(
        [
          [
            ['a', 10],
            ['a', 10],
            ['b', 5],
          ],
        ],
        { marks: false },
      ),
    );
    expect([difference.basis, changes(difference)]).toEqual(['whole', [['b', 5]]]);
    expect(difference.notes[0]).toContain('the new one has 1.5× as many calls');
  });

  test('of devices that wait for each other, the one whose own work grew comes first', () => {
    const devices = (computeUs: number[]) =>
      computeUs.flatMap((us, pid) => [
        { ...kernel('gemm', 0, us), pid },
        { ...kernel('ncclDevKernel_AllReduce', us, Math.max(...computeUs) + 10), pid },
      ]);
    const { devices: found, warnings } = compared(devices([100, 100]), devices([100, 150, 100]));
    expect(found.map(({ difference }) => [difference.new.device, changes(difference)])).toEqual([
      ['GPU 1', [['gemm', 50]]],
      ['GPU 0', [['ncclDevKernel_AllReduce', 50]]],
    ]);
    expect(warnings).toEqual(['GPU 2 of the new trace has no counterpart, and is left out.']);
  });

  test('a trace without GPU work is refused by its side', () => {
    expect(() => compared([host('cpu_op', 'aten::mm', 0, 5)], program(stepsOf(5)))).toThrow(
      /^The old trace cannot/,
    );
  });
});

describe('work that overlaps', () => {
  const overlapping = (computeUs: number, name: string, fromUs: number, toUs: number) => [
    kernel('gemm', 0, computeUs),
    kernel(name, fromUs, toUs, undefined, 20),
  ];
  const NCCL = 'ncclDevKernel_AllReduce';

  test.each([NCCL, 'side_kernel'])('%s costs only what reaches past the work that hides it', (name) => {
    const older = overlapping(100, name, 10, 50);
    const hidden = differenceOf(older, overlapping(100, name, 10, 90));
    expect(changes(hidden)).toEqual([]);
    expect(remarkOn(hidden.rows[0]!)).toBe('hidden by other work: 40.0 µs → 80.0 µs');
    expect(changes(differenceOf(older, overlapping(100, name, 10, 130)))).toEqual([[name, 30]]);
  });

  test('communication that is as long as before but no longer hidden is said to be that', () => {
    const difference = differenceOf(overlapping(100, NCCL, 50, 90), overlapping(100, NCCL, 100, 140));
    expect(difference.totals).toEqual({ computeUs: 0, communicationUs: 40, idleUs: 0 });
    expect(headlineOf(difference)).toContain('takes 40.0 µs more, as less of it is hidden by other work.');
  });

  test("a chosen step's time in which only another step's work ran has a row of its own", () => {
    const steps = (waitUs: number) => [
      ...[
        host('user_annotation', 'ProfilerStep#1', 0, 10),
        call('cudaLaunchKernel', 0, 1, 1),
        call('cudaLaunchKernel', 2, 3, 2),
      ],
      ...[host('user_annotation', 'ProfilerStep#2', 10, 20), call('cudaLaunchKernel', 10, 11, 3)],
      ...[
        kernel('a', 0, 20, 1),
        kernel('b', 20, 20 + waitUs, 3, 20),
        kernel('c', 20 + waitUs, 40 + waitUs, 2),
      ],
    ];
    expect(changes(differenceOf(steps(10), steps(40)))).toEqual([['b', 15]]);
    expect(differenceOf(steps(10), steps(40), { old: '1', new: '1' }).rows[0]).toMatchObject({
      kind: 'other work',
      deltaUs: 30,
    });
  });
});

describe('matching', () => {
  test('more calls are told from slower calls', () => {
    const difference = oneStep(
      [['a', 10]],
      [
        ['a', 10],
        ['a', 10],
        ['a', 10],
      ],
    );
    expect(headlineOf(difference)).toContain('`a` takes 20.0 µs more, in 3 calls instead of 1.');
  });

  test('a kernel is matched by its full name, although a namesake changes how it is shown', () => {
    const [float, half] = ['void softmax<float>(float*)', 'void softmax<half>(half*)'];
    const { rows } = oneStep(
      [[float, 10]],
      [
        [float, 13],
        [half, 20],
      ],
    );
    expect(rows.map(({ fullName, deltaUs }) => [fullName, deltaUs])).toEqual([
      [half, 20],
      [float, 3],
    ]);
    expect(rows[0]!.name).not.toBe(rows[1]!.name);
  });

  test('a shape that moves to a kernel that another shape already uses is matched by its operator', () => {
    const { rows } = oneStep(
      [
        ['small', 10, 'aten::mm 8 8'],
        ['large', 50, 'aten::mm 64 64'],
      ],
      [
        ['large', 30, 'aten::mm 8 8'],
        ['large', 50, 'aten::mm 64 64'],
      ],
    );
    expect(rows).toMatchObject([
      { kind: 'operator', name: 'aten::mm', shapes: expect.stringContaining('8, 8'), deltaUs: 20 },
      { kind: 'kernel', name: 'large', deltaUs: 0 },
    ]);
    expect(remarkOn(rows[0]!)).toBe('small → large');
  });

  test("an operator's row counts the operator's calls, however many kernels each runs", () => {
    const mm = (...work: object[]) => [
      host('cpu_op', 'aten::mm', 0, 5),
      call('cudaLaunchKernel', 1, 2, 1),
      ...work,
    ];
    const older = mm(kernel('whole', 10, 30, 1));
    const newer = mm(
      kernel('split', 10, 30, 1),
      call('cudaLaunchKernel', 3, 4, 2),
      kernel('reduce', 30, 35, 2),
    );
    expect(differenceOf(older, newer).rows).toMatchObject([
      { name: 'aten::mm', old: { calls: 1, us: 20 }, new: { calls: 1, us: 25 } },
    ]);
  });

  test("an operator's row leads to the same call in both traces, although one runs more kernels for it", () => {
    const calls = (lengthsUs: number[], name: string, hasMemset: boolean) =>
      lengthsUs.flatMap((us, i) => [
        host('cpu_op', 'aten::mm', 100 * i, 100 * i + 5),
        ...(hasMemset
          ? [
              call('cudaLaunchKernel', 100 * i, 100 * i + 1, 50 + i),
              kernel('clear', 100 * i + 8, 100 * i + 9, 50 + i),
            ]
          : []),
        ...[
          call('cudaLaunchKernel', 100 * i + 2, 100 * i + 3, i + 1),
          kernel(name, 100 * i + 10, 100 * i + 10 + us, i + 1),
        ],
      ]);
    const [device] = compared(
      calls([20, 20, 20], 'first', true),
      calls([20, 20, 60], 'second', false),
    ).devices;
    const places = placesOf(device, 0);
    const startsUs = (['old', 'new'] as const).map(
      (side) => device.subjects[side].trace.startUs[places[side].event!.slice],
    );
    expect(startsUs).toEqual([210, 210]);
  });

  test("each vendor's own operator is matched by the operator around it", () => {
    const difference = oneStep(
      [['bn_fw', 10, 'aten::batch_norm 8 4', 'aten::cudnn_batch_norm 8 4']],
      [['MIOpenBatchNorm', 14, 'aten::batch_norm 8 4', 'aten::miopen_batch_norm 8 4']],
    );
    expect(changes(difference)).toEqual([['aten::batch_norm', 4]]);
  });

  test('other shapes are matched by the kernel if that is the same, and else by the operator', () => {
    const difference = oneStep(
      [
        ['tile_64', 10, 'aten::mm 8 8'],
        ['clamp', 5, 'aten::relu 8'],
      ],
      [
        ['tile_large', 25, 'aten::mm 16 8'],
        ['clamp', 9, 'aten::relu 16'],
      ],
    );
    expect(changes(difference)).toEqual([
      ['aten::mm', 15],
      ['clamp', 4],
    ]);
  });

  test('shapes that only one trace has are not used, and a replayed graph is matched by its kernels', () => {
    const older = program([
      [
        ['a', 10, 'aten::mm 8 8'],
        ['b', 10, 'aten::relu 8'],
      ],
    ]);
    const { devices, warnings } = compared(
      older,
      program([
        [
          ['c', 12, 'aten::mm'],
          ['b', 15],
        ],
      ]),
    );
    expect(changes(devices[0].difference)).toEqual([
      ['b', 5],
      ['aten::mm', 2],
    ]);
    expect(warnings[0]).toMatch(/^Only the old trace has shapes/);
  });

  test('operators that became one fused kernel share its row', () => {
    const fused = 'triton_poi_fused_add_gelu_backward_0';
    const difference = oneStep(
      [
        ['add', 30, 'aten::add_ 64'],
        ['grad', 20, 'aten::gelu_backward 64'],
        ['forward', 7, 'aten::gelu 64'],
        ['add', 5, 'aten::add_ 4'],
      ],
      [
        [fused, 24, `${fused} 64`],
        ['add', 5, 'aten::add_ 4'],
      ],
    );
    expect(changes(difference)).toEqual([
      [`aten::add_ and aten::gelu_backward → ${fused}`, -26],
      ['forward', -7],
    ]);
    expect(difference.rows[0]).toMatchObject({ kind: 'fusion', old: { calls: 2 }, new: { calls: 1 } });
  });

  test('a matmul whose bias was fused is not taken for fused itself', () => {
    const fused = 'triton_poi_fused_addmm_relu_0';
    const difference = oneStep(
      [
        ['nvjet_bias_TNT', 100, 'aten::addmm 8 8'],
        ['clamp', 10, 'aten::relu 8 8'],
      ],
      [
        ['nvjet_TNT', 98, 'aten::mm 8 8'],
        [fused, 11, `${fused} 8 8`],
      ],
    );
    expect(changes(difference)).toEqual([
      ['matmul/conv kernels that differ', -2],
      [`aten::relu → ${fused}`, 1],
    ]);
  });

  test('without operators, renumbered kernels are matched, and other matmuls by their class', () => {
    const difference = oneStep(
      [
        ['loop_add_fusion_1', 10],
        ['triton_poi_fused_mul_3', 10],
        ['nvjet_tst_TNT', 40],
      ],
      [
        ['loop_add_fusion_2', 12],
        ['triton_poi_fused_mul_4', 11],
        ['Cijk_Alik_Bljk', 50],
      ],
    );
    expect(changes(difference)).toEqual([
      ['matmul/conv kernels that differ', 10],
      ['loop_add_fusion', 2],
      ['triton_poi_fused_mul', 1],
    ]);
  });
});

describe('for any two traces', () => {
  const time = (most: number) => fc.integer({ min: 0, max: 4 * most }).map((quarters) => quarters / 4);
  const launch = fc.record({
    name: fc.constantFrom(
      'a',
      'b',
      'nvjet_x',
      'nvjet_y',
      'ncclDevKernel_AllReduce',
      'Memcpy DtoH (Device -> Pageable)',
      'triton_poi_fused_add_mul_1',
    ),
    operator: fc.constantFrom('aten::mm', 'aten::add', 'aten::mul', 'enumerate(DataLoader)#next', undefined),
    size: fc.constantFrom(4, 8),
    api: fc.constantFrom('cudaLaunchKernel', 'cudaGraphLaunch', 'cudaMemcpy', undefined),
    atUs: time(400),
    lagUs: time(150),
    us: time(120),
    stream: fc.constantFrom(7, 7, 20, 21),
  });
  const trace = fc
    .record({
      launches: fc.array(launch, { minLength: 1, maxLength: 25 }),
      steps: fc.nat(4),
      repeats: fc.constantFrom(1, 1, 2, 3),
    })
    .map(({ launches, steps, repeats }) => [
      ...Array.from({ length: steps }, (_, i) =>
        host('user_annotation', `ProfilerStep#${i}`, 100 * i, 100 * i + 90),
      ),
      ...Array.from({ length: repeats }, (_, pass) =>
        launches.map((own) => ({ ...own, atUs: own.atUs + 450 * pass })),
      )
        .flat()
        .flatMap(({ name, operator, size, api, atUs, lagUs, us, stream }, i) => [
          ...(operator
            ? [
                {
                  ...host('cpu_op', operator, atUs, atUs + 6),
                  args: { 'Input Dims': [[size]], 'Input type': ['float'] },
                },
              ]
            : []),
          ...(api ? [call(api, atUs + 1, atUs + 5, i + 1)] : []),
          kernel(name, atUs + lagUs, atUs + lagUs + us, i + 1, stream),
        ]),
    ]);

  test('the rows add up to each side and to the change, and each leads to a place', () => {
    fc.assert(
      fc.property(trace, trace, (older, newer) => {
        const {
          devices: [device],
        } = compared(older, newer);
        const { difference } = device;
        expect(sum(difference.rows.map(({ deltaUs }) => deltaUs))).toBeCloseTo(difference.totalUs, 3);
        expect(sum(difference.idleSources.map(({ deltaUs }) => deltaUs))).toBeCloseTo(
          difference.totals.idleUs,
          3,
        );
        for (const side of ['old', 'new'] as const)
          expect(sum(difference.rows.map((row) => row[side].us))).toBeCloseTo(difference[side].us, 3);
        for (const [i, { parts, deltaUs }] of difference.rows.entries()) {
          if (parts.length > 0) expect(sum(parts.map((part) => part.deltaUs))).toBeCloseTo(deltaUs, 3);
          expect(JSON.stringify(placesOf(device, i))).not.toContain('null');
        }
        expect(headlineOf(difference)).not.toMatch(/NaN|Infinity|undefined/);
      }),
      { numRuns: 200, seed: 1 },
    );
  });

  test('swapping them reverses every row, and a trace does not differ from itself', () => {
    const sizes = (difference: Difference, sign: number) =>
      changes(difference)
        .map(([, us]) => (sign * us).toFixed(3))
        .sort();
    fc.assert(
      fc.property(trace, trace, (older, newer) => {
        expect(sizes(differenceOf(newer, older), -1)).toEqual(sizes(differenceOf(older, newer), 1));
        expect(changes(differenceOf(older, older))).toEqual([]);
      }),
      { numRuns: 200, seed: 1 },
    );
  });
});
