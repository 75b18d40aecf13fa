// Operators that move a window over an image: convolutions, pooling and upsampling.
import { INT64 } from '../elementTypes';
import { product } from '../inputs';
import {
  denseBytes,
  elementsOf,
  expectThat,
  type Definition,
  type Definitions,
  type OperatorCall,
  type Work,
} from '../operatorCall';

/** A setting's value along an axis. A single value stands for all axes. */
function along(call: OperatorCall, name: string, axis: number, otherwise: number): number {
  const values = call.numbers(name);
  return values[axis] ?? values[0] ?? otherwise;
}

function outputSize(call: OperatorCall, axis: number, size: number, window: number, usualStride = 1): number {
  const [stride, padding] = [along(call, 'stride', axis, usualStride), along(call, 'padding', axis, 0)];
  const reach = along(call, 'dilation', axis, 1) * (window - 1) + 1;
  if (call.isSet('transposed'))
    return (size - 1) * stride - 2 * padding + reach + along(call, 'output_padding', axis, 0);
  const steps = (size + 2 * padding - reach) / stride;
  expectThat(stride > 0 && steps > -1);
  // The last window must start inside the image or its left padding.
  const roundsUp = call.isSet('ceil_mode') && Math.ceil(steps) * stride < size + padding;
  return 1 + (roundsUp ? Math.ceil(steps) : Math.floor(steps));
}

/** Each weight is used once at each position of the output, or of the input if the convolution is transposed. */
function convolutionFlops(call: OperatorCall, outputSizes: readonly number[]): number {
  const [batch = NaN, , ...inputSizes] = call.tensor('x').dims;
  const positions = product(call.isSet('transposed') ? inputSizes : outputSizes);
  return 2 * batch * positions * elementsOf(call.tensor('weight'));
}

function convolution(call: OperatorCall): Work {
  const { dims, type } = call.tensor('x');
  const [first = NaN, second = NaN, ...window] = call.tensor('weight', dims.length).dims;
  const sizes = window.map((size, axis) => outputSize(call, axis, dims[axis + 2]!, size));
  expectThat(sizes.length > 0 && sizes.every((size) => size > 0));
  const channels = call.isSet('transposed') ? second * call.number('groups') : first;
  return {
    flops: convolutionFlops(call, sizes),
    bytes: call.readBytes() + dims[0]! * channels * product(sizes) * type.bytes,
    operand: type,
  };
}

/** The gradients of the input and of the weights each cost as much as the forward pass. */
function convolutionBackward(call: OperatorCall): Work {
  const [grad, x, weight] = [call.tensor('grad'), call.tensor('x'), call.tensor('weight')];
  const [ofInput = NaN, ofWeight = NaN, ofBias = NaN] = call.numbers('output_mask');
  return {
    flops: (ofInput + ofWeight) * convolutionFlops(call, grad.dims.slice(2)),
    bytes:
      call.bytesOf('grad') +
      ofInput * (call.bytesOf('weight') + denseBytes(x)) +
      ofWeight * (call.bytesOf('x') + denseBytes(weight)) +
      ofBias * (grad.dims[1] ?? NaN) * weight.type.bytes,
    operand: x.type,
  };
}

/** `sizeAlong` gives the output's size along each of the last axes, of which the name says how many there are. */
function resizing(
  sizeAlong: (call: OperatorCall, axis: number, size: number) => number,
  ...signatures: string[]
): Definition {
  const work = (call: OperatorCall): Work => {
    const { dims, type } = call.tensor('x');
    const axes = Number(/(\d)d/.exec(call.name)?.[1]);
    const sizes = dims.slice(-axes).map((size, axis) => sizeAlong(call, axis, size));
    const elementBytes = type.bytes + (call.name.includes('max') ? INT64.bytes : 0);
    return { bytes: call.readBytes() + product(dims.slice(0, -axes)) * product(sizes) * elementBytes };
  };
  return { signatures, work };
}

function pooled(call: OperatorCall, axis: number, size: number): number {
  const window = along(call, 'kernel_size', axis, NaN);
  return outputSize(call, axis, size, window, window);
}

const wanted = (call: OperatorCall, axis: number, size: number): number =>
  along(call, 'output_size', axis, Math.floor(size * along(call, 'scale_factors', axis, NaN)));

/** The forward pass's input gives only the gradient's shape. */
const poolingBackward = (signature: string): Definition => ({
  signatures: [signature],
  work: (call) => ({ bytes: call.readBytes('x') + denseBytes(call.tensor('x')) }),
});

const upsamplingBackward = (signature: string): Definition => ({
  signatures: [signature],
  work: (call) => ({
    bytes: call.readBytes() + product(call.numbers('input_size')) * call.tensor('grad').type.bytes,
  }),
});

const SETTINGS = 'stride= padding= dilation= transposed= output_padding= groups=';
const FUSED = 'bias stride= padding= dilation= groups=';
const MAXIMUM = 'x kernel_size= stride= padding= dilation= ceil_mode=';
const AVERAGE = 'x kernel_size= stride= padding= ceil_mode= count_include_pad= divisor_override=';

export const WINDOWS: Definitions = [
  ['convolution', { signatures: [`x weight bias ${SETTINGS}`], work: convolution }],
  [
    '_convolution',
    {
      signatures: [`x weight bias ${SETTINGS} benchmark= deterministic= cudnn_enabled= allow_tf32=`],
      work: convolution,
    },
  ],
  ['cudnn_convolution_relu', { signatures: [`x weight ${FUSED}`], work: convolution }],
  ['cudnn_convolution_add_relu', { signatures: [`x weight z alpha= ${FUSED}`], work: convolution }],
  [
    'convolution_backward',
    { signatures: [`grad x weight bias_sizes= ${SETTINGS} output_mask=`], work: convolutionBackward },
  ],
  ['max_pool2d_with_indices max_pool3d_with_indices', resizing(pooled, MAXIMUM)],
  ['avg_pool2d avg_pool3d', resizing(pooled, AVERAGE)],
  [
    '_adaptive_avg_pool2d _adaptive_avg_pool3d adaptive_max_pool2d adaptive_max_pool3d',
    resizing(wanted, 'x output_size='),
  ],
  [
    'max_pool2d_with_indices_backward max_pool3d_with_indices_backward',
    poolingBackward(`grad ${MAXIMUM} indices`),
  ],
  ['avg_pool2d_backward avg_pool3d_backward', poolingBackward(`grad ${AVERAGE}`)],
  ['_adaptive_avg_pool2d_backward _adaptive_avg_pool3d_backward', poolingBackward('grad x')],
  ['adaptive_max_pool2d_backward adaptive_max_pool3d_backward', poolingBackward('grad x indices')],
  [
    'upsample_nearest2d _upsample_nearest_exact2d',
    resizing(wanted, 'x output_size= scale_factors=', 'x output_size= scales_h= scales_w='),
  ],
  [
    'upsample_nearest3d _upsample_nearest_exact3d',
    resizing(wanted, 'x output_size= scale_factors=', 'x output_size= scales_d= scales_h= scales_w='),
  ],
  [
    'upsample_bilinear2d upsample_bicubic2d',
    resizing(
      wanted,
      'x output_size= align_corners= scale_factors=',
      'x output_size= align_corners= scales_h= scales_w=',
    ),
  ],
  ['upsample_nearest2d_backward', upsamplingBackward('grad output_size= input_size= scales_h= scales_w=')],
  [
    'upsample_bilinear2d_backward upsample_bicubic2d_backward',
    upsamplingBackward('grad output_size= input_size= align_corners= scales_h= scales_w='),
  ],
];
