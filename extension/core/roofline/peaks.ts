import type { Gpu } from '../gpu/gpu';

export type Hardware = Pick<
  Gpu,
  'name' | 'major' | 'minor' | 'smCount' | 'smClockKhz' | 'memoryClockKhz' | 'memoryBusBits' | 'l2Bytes'
> & {
  /** Which of its clocks were measured. The others are rated. */
  readonly measured?: { readonly smClock: boolean; readonly memoryClock: boolean };
};

const ORDINARY_PEAKS = ['fp64', 'fp32', 'half2', 'bfloat162', 'dp4a'] as const;
const TENSOR_PEAKS = [
  'fp64_tensor',
  'tf32',
  'fp16',
  'fp16_acc16',
  'bf16',
  'fp8',
  'fp8_acc16',
  'mxfp8',
  'fp4',
  'int8',
  'int4',
  'int1',
] as const;

/**
 * What `peak = ...` may say. `fp16` and `fp8` accumulate in fp32, and the `_acc16` ones in fp16.
 * `mxfp8` is block-scaled.
 */
export const PEAK_NAMES = [...ORDINARY_PEAKS, ...TENSOR_PEAKS] as const;
export type PeakName = (typeof PEAK_NAMES)[number];

export function usesTensorCores(name: PeakName): boolean {
  return TENSOR_PEAKS.some((tensor) => tensor === name);
}

/** Dense operations per SM and clock. A multiply-add is two. */
type Rates = Partial<Record<PeakName, number>>;

/** Tensor cores' rates, over their rate for fp16. */
const MULTIPLES = { tf32: 0.5, bf16: 1, fp8: 2, fp8_acc16: 2, mxfp8: 2, int8: 2, fp4: 4, int4: 4 };

function tensorRates(fp16: number, ...others: (keyof typeof MULTIPLES)[]): Rates {
  const rates: Rates = { fp16, fp16_acc16: fp16 };
  for (const name of others) rates[name] = fp16 * MULTIPLES[name];
  return rates;
}

/**
 * The rates that some products halve. Block-scaled instructions also accumulate in fp32, but keep their rate.
 */
const HALVABLE = ['tf32', 'fp16', 'bf16', 'fp8'] as const;

/** GeForce cards accumulate in fp32 at half the rate of their chip. */
function geForce(full: Rates): Rates {
  const rates = { ...full };
  for (const name of HALVABLE) {
    if (full[name] !== undefined) rates[name] = full[name] / 2;
  }
  return rates;
}

/** Leaves out the halvable rates, for a product that may or may not halve them. */
function withoutHalvable(full: Rates): Rates {
  return Object.fromEntries(Object.entries(full).filter(([name]) => !HALVABLE.some((each) => each === name)));
}

const turing = tensorRates(1024, 'int8', 'int4');
const ampere = (fp16: number): Rates => tensorRates(fp16, 'tf32', 'bf16', 'int8', 'int4');
const ada = (fp16: number): Rates => tensorRates(fp16, 'tf32', 'bf16', 'fp8', 'fp8_acc16', 'int8', 'int4');
const hopper = (fp16: number): Rates => tensorRates(fp16, 'tf32', 'bf16', 'fp8', 'fp8_acc16', 'int8');
const blackwell = (fp16: number): Rates =>
  tensorRates(fp16, 'tf32', 'bf16', 'fp8', 'fp8_acc16', 'mxfp8', 'int8', 'fp4');

const GRAPHICS_CORES = { fp64: 4, fp32: 256, half2: 256, bfloat162: 256 };
const ANY = /^/;

/**
 * The rates by compute capability: those that all its products share, and those added by the first entry that
 * matches the product's name. Products of one chip differ fourfold in tensor rate, so an unlisted product may
 * get no tensor rates. docs/roofline.md names the source of each row. A rate without a source is left out.
 */
const ARCHITECTURES: Record<string, { shared: Rates; products: [name: RegExp, rates: Rates][] }> = {
  '7.5': {
    shared: { fp64: 4, fp32: 128, half2: 256 },
    products: [
      [/GeForce RTX/, geForce(turing)],
      [/\bT4G?\b|Quadro RTX|TITAN RTX/, turing],
    ],
  },
  '8.0': {
    shared: { fp64: 64, fp32: 128, half2: 512, bfloat162: 256, dp4a: 512 },
    products: [[ANY, { ...ampere(2048), int1: 32768, fp64_tensor: 128 }]],
  },
  '8.6': {
    shared: { ...GRAPHICS_CORES, dp4a: 512 },
    products: [
      [/GeForce RTX 3/, geForce(ampere(1024))],
      [/\bA10G\b/, { tf32: 256, fp16: 512, bf16: 512 }],
      [/\b(?:A10|A16|A40|RTX A\d+)\b/, ampere(1024)],
    ],
  },
  '8.9': {
    shared: GRAPHICS_CORES,
    products: [
      [/GeForce RTX/, geForce(ada(1024))],
      // This card's published figure fits neither the full rate nor half of it.
      [/RTX 4000 Ada/, {}],
      [/\bL[24]0\b/, ada(512)],
      [/\b(?:L4|L40S|Ada)\b/, ada(1024)],
    ],
  },
  '9.0': {
    shared: { fp32: 256, half2: 512, bfloat162: 512, dp4a: 512 },
    products: [
      [/\bH20\b/, hopper(1024)],
      [/\bH800\b/, hopper(4096)],
      [ANY, { ...hopper(4096), fp64: 128, fp64_tensor: 256 }],
    ],
  },
  '10.0': {
    shared: { fp64: 128, fp32: 256, half2: 256 },
    products: [[ANY, { ...blackwell(8192), fp64_tensor: 128 }]],
  },
  // This chip's int8 units are cut down, and its fp4 rate depends on the scaling format.
  '10.3': {
    shared: { fp64: 4, fp32: 256, half2: 256 },
    products: [[ANY, tensorRates(8192, 'tf32', 'bf16', 'fp8', 'fp8_acc16', 'mxfp8')]],
  },
  '11.0': { shared: { fp64: 4, fp32: 256 }, products: [] },
  '12.0': {
    shared: GRAPHICS_CORES,
    products: [
      // The D models' tensor cores are cut down.
      [/\d ?D\b/, {}],
      [/GeForce RTX/, geForce(blackwell(1024))],
      [/RTX PRO 6000/, blackwell(1024)],
      [/RTX PRO/, withoutHalvable(blackwell(1024))],
    ],
  },
};

/** Mining cards have their multiply-adds throttled. */
const THROTTLED = /\bCMP\b/;

export function peakTflops(hardware: Hardware, name: PeakName): number | undefined {
  const architecture = ARCHITECTURES[`${hardware.major}.${hardware.minor}`];
  if (!architecture || THROTTLED.test(hardware.name)) return undefined;
  const product = architecture.products.find(([pattern]) => pattern.test(hardware.name));
  const rate = product?.[1][name] ?? architecture.shared[name] ?? 0;
  const tflops = (rate * hardware.smCount * hardware.smClockKhz) / 1e9;
  return tflops > 0 ? tflops : undefined;
}

/** The peak for a product of matrices. A GPU without tensor cores for `fp64` uses its ordinary ones. */
export function productPeakTflops(hardware: Hardware, name: PeakName): number | undefined {
  return peakTflops(hardware, name) ?? (name === 'fp64_tensor' ? peakTflops(hardware, 'fp64') : undefined);
}

/** The memory moves a bus-width of bits on both edges of its clock. */
export function peakBandwidthGbps({ memoryClockKhz, memoryBusBits }: Hardware): number {
  return (memoryClockKhz * 1e3 * memoryBusBits * 2) / 8 / 1e9;
}

/** Jetson and GB10 share the CPU's memory, and their bandwidth does not follow from the reported clock. */
export function hasKnownBandwidth(hardware: Hardware): boolean {
  const integrated = ['8.7', '10.1', '11.0', '12.1'].includes(`${hardware.major}.${hardware.minor}`);
  return !integrated && peakBandwidthGbps(hardware) > 0;
}
