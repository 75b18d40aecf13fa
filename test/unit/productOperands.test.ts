// Which kernels multiply only what they load. The PTX is cut down from what nvcc and Triton make.
import { expect, test } from 'vitest';
import { multipliesOnlyInputs } from '../../extension/core/reference/productOperands';

const LOAD = 'ld.global.f32 %f1, [%rd1+4];';
const ROUND = 'cvt.rna.tf32.f32 %r1, %f1;';
const product = (factor = '%r1', types = 'f32.tf32.tf32.f32') =>
  `mma.sync.aligned.m16n8k4.row.col.${types} {%f8, %f9}, {${factor}, %r2}, {%r3}, {%f8, %f9};`;
const FROM_SHARED = 'wgmma.mma_async.sync.aligned.m64n8k8.f32.tf32.tf32 {%f8, %f9}, %rd4, %rd5, p, 1, 1;';
const EPILOGUE = 'mul.f32 %f10, %f8, %f8; st.shared.f32 [%r7], %f10;';
const SCALED = 'mul.f32 %f2, %f1, %f3;';

test.each([
  ['loaded factors', true, [LOAD, ROUND, product(), EPILOGUE]],
  ['factors that pass through shared memory', true, [LOAD, 'st.shared.f32 [%r7], %f1;', FROM_SHARED]],
  [
    'a loop before the epilogue',
    true,
    ['$L__BB0_1:', LOAD, ROUND, product(), '@%p1 bra $L__BB0_1;', EPILOGUE],
  ],
  ['a loop around the epilogue', false, ['$L__BB0_1:', FROM_SHARED, EPILOGUE, '@%p1 bra $L__BB0_1;']],
  ['a scaled factor', false, [LOAD, SCALED, 'mov.b32 %r4, %f2;', product('%r4')]],
  ['a factor that later warps scale', false, [FROM_SHARED, LOAD, SCALED, 'st.shared.f32 [%r7], %f2;']],
  ['a product of a product', false, [LOAD, product(), 'mov.b32 %r4, %f8;', product('%r4')]],
  ['the same through shared memory', false, [FROM_SHARED, EPILOGUE, FROM_SHARED]],
  ['the same between warps', false, ['bar.arrive 1, 64;', FROM_SHARED, EPILOGUE]],
  ['a constant with a long mantissa', false, ['mov.f32 %f2, 0f3F3504F3;', product('%f2')]],
  ['a constant of 1', true, ['mov.f32 %f2, 0f3F800000;', product('%f2')]],
  ['a converted integer', false, ['cvt.rn.f32.s32 %f2, %r9;', product('%f2')]],
  ['a result that is rounded to half', false, [product(), 'cvt.rn.f16.f32 %rs1, %f8;']],
  ['sums in half', false, [product('%r1', 'f16.f16.f16.f16')]],
  ['halves with sums in float', true, [product('%r1', 'f32.f16.f16.f32')]],
  ['no product', false, [LOAD]],
])('a kernel with %s: %s', (_, expected, lines) => {
  const ptx = `.visible .entry k(.param .u64 k_0)\n{\n.reg .f32 %f<11>;\n${lines.join('\n.loc 1 2 3\n')}\nret;\n}`;
  expect(multipliesOnlyInputs(ptx)).toBe(expected);
});
