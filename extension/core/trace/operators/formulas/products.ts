// Products of matrices and vectors. A multiply-add is two operations, and adding a bias is not counted.
import { FLOAT32, INT32, typeOfName, type ElementType } from '../elementTypes';
import { isScalar, product } from '../inputs';
import {
  elementsOf,
  expectThat,
  type Definition,
  type Definitions,
  type OperatorCall,
  type Work,
} from '../operatorCall';

/** The recipes of `ScalingType` whose scales have one byte. All others have `float32` scales. */
const SCALES_OF_RECIPE = new Map([
  [2, 'float8_e4m3fn'],
  [3, 'float8_e8m0fnu'],
]);

function typeOfScale(call: OperatorCall, list: string, index: number): ElementType {
  const recipe = call.numbers(list.replace('scale', 'recipe'))[index];
  return typeOfName(SCALES_OF_RECIPE.get(recipe ?? 0) ?? '') ?? FLOAT32;
}

function workOf(call: OperatorCall, multiplyAdds: number, outputs: number, outputType?: ElementType): Work {
  const { type } = call.tensor('a');
  const beta = call.input('beta');
  const unread = isScalar(beta) && beta.value === 0 ? ['bias'] : [];
  return {
    // Each element of this type holds two numbers.
    flops: 2 * multiplyAdds * (type.name === 'float4_e2m1fn_x2' ? 2 : 1),
    bytes: call.readBytes(...unread) + outputs * (call.wantedType('out_dtype') ?? outputType ?? type).bytes,
    operand: type,
    hasBlockScales: call.tensors('scale_a').some((scale) => scale.type.name === 'float8_e8m0fnu'),
  };
}

/** `a` ends in M × K and `b` in K × N, where a vector lacks M or N. What comes before is the batch. */
function plain(call: OperatorCall): Work {
  const [a, b] = [call.tensor('a'), call.tensor('b')];
  const columns = b.dims.length > 1 ? b.dims.at(-1)! : 1;
  expectThat(a.dims.length > 0 && a.dims.at(-1) === (b.dims.at(-2) ?? b.dims[0]));
  const isBatched = call.name.includes('bmm');
  expectThat([a, b].every(({ dims }) => (isBatched ? dims.length === 3 : dims.length < 3)));
  expectThat(!isBatched || a.dims[0] === b.dims[0]);
  const rows = product(a.dims.slice(call.name.startsWith('addbmm') ? 1 : 0, -1));
  return workOf(call, elementsOf(a) * columns, rows * columns, call.name === '_int_mm' ? INT32 : undefined);
}

/** `offs` splits M, N or K into groups: whichever belongs only to operands of two dimensions. */
function grouped(call: OperatorCall): Work {
  const [a, b] = [call.tensor('a').dims, call.tensor('b').dims];
  expectThat([a, b].every(({ length }) => length === 2 || length === 3) && a.at(-1) === b.at(-2));
  const [outputs, inner] = [a.at(-2)! * b.at(-1)!, a.at(-1)!];
  const batch = a.length === 3 && b.length === 3 ? a[0]! : 1;
  const results = a.length === 2 && b.length === 2 ? elementsOf(call.tensor('offs')) : batch;
  return {
    ...workOf(call, batch * outputs * inner, results * outputs),
    caveat: call.has('offs') ? 'full-groups' : undefined,
  };
}

/** The weights are unpacked to the type of `a`. Their packed shape varies, so the scales give N. */
function quantised(call: OperatorCall): Work {
  const { dims } = call.tensor('scales');
  const [a, columns] = [call.tensor('a', 2), dims[1] ?? dims[0] ?? NaN];
  return workOf(call, elementsOf(a) * columns, a.dims[0]! * columns);
}

const of = (work: Definition['work'], ...signatures: string[]): Definition => ({
  signatures,
  work,
  typeInList: typeOfScale,
});

const RECIPES = 'a b scale_a recipe_a= swizzle_a= scale_b recipe_b= swizzle_b=';

export const PRODUCTS: Definitions = [
  ['mm bmm', of(plain, 'a b', 'a b out_dtype=')],
  ['mv dot vdot _int_mm', of(plain, 'a b')],
  [
    'addmm addmm_ baddbmm baddbmm_ addbmm addbmm_ addmv addmv_',
    of(plain, 'bias a b * beta= alpha=', 'bias a b out_dtype= * beta= alpha='),
  ],
  ['_addmm_activation', of(plain, 'bias a b * beta= alpha= use_gelu=')],
  [
    '_scaled_mm',
    of(
      plain,
      'a b scale_a scale_b bias scale_result out_dtype= use_fast_accum=',
      // The order until PyTorch 2.4.
      'a b * bias out_dtype= scale_a scale_b scale_result use_fast_accum=',
    ),
  ],
  ['_scaled_mm_v2', of(plain, `${RECIPES} bias out_dtype= contraction_dim= use_fast_accum=`)],
  ['_grouped_mm', of(grouped, 'a b offs bias out_dtype=')],
  [
    '_scaled_grouped_mm',
    of(grouped, 'a b scale_a scale_b offs bias scale_result out_dtype= use_fast_accum='),
  ],
  ['_scaled_grouped_mm_v2', of(grouped, `${RECIPES} offs bias out_dtype= contraction_dim= use_fast_accum=`)],
  ['_weight_int8pack_mm', of(quantised, 'a b scales')],
  ['_weight_int4pack_mm', of(quantised, 'a b group_size= scales')],
];
