// Operators that follow indices. They count the elements that they touch, as if no index were repeated.
import { product } from '../inputs';
import {
  distinctBytes,
  elementsOf,
  Unknown,
  type Definition,
  type Definitions,
  type OperatorCall,
} from '../operatorCall';

type Count = (call: OperatorCall) => number;

const indexCount: Count = (call) => elementsOf(call.tensor('index'));

const slicesAlong = (call: OperatorCall, axis: number): number =>
  indexCount(call) * product(call.tensor('x').dims.filter((_, i) => i !== axis));

const slices: Count = (call) => slicesAlong(call, call.dimension('dim', call.tensor('x')));

/** The elements of `x[indices]`. The indices have been broadcast to one shape. */
const selected: Count = (call) => {
  const indices = call.input('indices');
  if (indices.kind !== 'indices') throw new Unknown('depends-on-data');
  const others = call.tensor('x').dims.toSpliced(indices.firstAxis, indices.items.length);
  return product(others) * elementsOf(indices.items[0]!);
};

const gathering = (count: Count, signature: string): Definition => ({
  signatures: [signature],
  work: (call) => {
    const x = call.tensor('x');
    const writtenBytes = count(call) * x.type.bytes;
    return { bytes: call.readBytes('x') + Math.min(distinctBytes(x), writtenBytes) + writtenBytes };
  },
});

/** In place it changes only the indexed elements. Otherwise it copies all of `x`. */
const scattering = (count: Count, signature: string): Definition => ({
  signatures: [signature],
  work: (call) => {
    const x = call.tensor('x');
    if (!call.isInPlace) return { bytes: call.readBytes() + elementsOf(x) * x.type.bytes };
    const passes = /add|reduce/.test(call.name) || call.isSet('accumulate') ? 2 : 1;
    return { bytes: call.readBytes('x') + passes * count(call) * x.type.bytes };
  },
});

export const INDEXING: Definitions = [
  [
    'embedding',
    gathering((call) => slicesAlong(call, 0), 'x index padding_idx= scale_grad_by_freq= sparse='),
  ],
  ['index_select', gathering(slices, 'x dim= index')],
  ['gather', gathering(indexCount, 'x dim= index * sparse_grad=')],
  // These two also find a mask's elements, which is work that the data decides.
  ['index', { ...gathering(selected, 'x indices'), leavesInnerWork: true }],
  [
    '_index_put_impl_',
    { ...scattering(selected, 'x indices source accumulate= unsafe='), leavesInnerWork: true },
  ],
  ['scatter scatter_ scatter_add scatter_add_', scattering(indexCount, 'x dim= index source')],
  ['index_copy index_copy_', scattering(slices, 'x dim= index source')],
  ['index_add index_add_', scattering(slices, 'x dim= index source * alpha=')],
  [
    'embedding_dense_backward',
    {
      signatures: ['grad index num_weights= padding_idx= scale_grad_by_freq='],
      work: (call) => {
        const { dims, type } = call.tensor('grad');
        return { bytes: call.readBytes() + call.number('num_weights') * (dims.at(-1) ?? NaN) * type.bytes };
      },
    },
  ],
];
