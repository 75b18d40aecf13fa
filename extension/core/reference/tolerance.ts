// How far a value may be from the expected one. docs/references.md has the reasons for the numbers.
import { isFloat, type Scalar } from '../compile/scalars';
import type { Limits, Part, Totals } from '../protocol/outputs';

export type Precision = Scalar | 'tf32';

interface Format {
  readonly mantissaBits: number;
  /** The step at zero, or the smallest normal number where kernels may flush what is below it. */
  readonly leastStep: number;
  /** The relative tolerance for the rounding of the output. */
  readonly rtol: number;
  /** Stands in for the reference's movement where that cannot be measured, as a share of the values. */
  readonly assumedSpread: number;
}

const FORMATS: Partial<Record<Precision, Format>> = {
  f64: { mantissaBits: 52, leastStep: 2 ** -1022, rtol: 2 ** -51, assumedSpread: 2e-10 },
  f32: { mantissaBits: 23, leastStep: 2 ** -126, rtol: 2 ** -22, assumedSpread: 2e-4 },
  tf32: { mantissaBits: 10, leastStep: 2 ** -126, rtol: 2 ** -9, assumedSpread: 1e-2 },
  f16: { mantissaBits: 10, leastStep: 2 ** -24, rtol: 2 ** -9, assumedSpread: 1e-2 },
  bf16: { mantissaBits: 7, leastStep: 2 ** -126, rtol: 2 ** -6, assumedSpread: 2e-2 },
  e4m3: { mantissaBits: 3, leastStep: 2 ** -9, rtol: 2 ** -3, assumedSpread: 2e-2 },
  e5m2: { mantissaBits: 2, leastStep: 2 ** -16, rtol: 2 ** -2, assumedSpread: 2e-2 },
};

/** Kernels store fp8, but their sums are at least as exact as bf16. */
const LEAST_WORKING_BITS = 7;
/**
 * The dither is widened by these bits for float and double, because one step of theirs is far less than what
 * the order of a sum or a fast function changes.
 */
const SPARE_BITS = 4;
const MOVEMENT_FACTOR = 3;
/** Tensor cores truncate TF32's inputs and fp8's sums, so those results are too small by about this share. */
const TRUNCATION_GAINS: Partial<Record<Precision, number>> = { tf32: 2 ** -8, e4m3: 0.01, e5m2: 0.01 };
const EVERY_SPREAD = 2048;
/** For normal values, their RMS over the geometric mean of the smaller ones is about this. */
const RMS_OVER_SMALL_VALUES = 6;
/** Nearly all normal values are within this many doublings of that geometric mean. */
const USUAL_RANGE_BITS = 5;

export interface Given {
  readonly atol?: number | undefined;
  readonly rtol?: number | undefined;
}

/** What decides the tolerances of all the parts. */
export interface Arithmetic {
  /** The types of the kernel's inputs. */
  readonly inputs: readonly Scalar[];
  /** The types of the reference's inputs, if they may differ from the kernel's. */
  readonly referenceInputs?: readonly Scalar[] | undefined;
  /** The kinds of arithmetic that either side does, by the names of their peaks. */
  readonly peaks: readonly string[];
  readonly given: Given;
}

export const bitsOf = (precision: Precision): number => FORMATS[precision]?.mantissaBits ?? Infinity;

/** The tensor-core products, narrowest first. */
const PRODUCTS: readonly (readonly [peak: string, Precision])[] = [
  ['bf16', 'bf16'],
  ['fp16', 'f16'],
  ['fp16_acc16', 'f16'],
  ['tf32', 'tf32'],
];
export const PRODUCT_PEAKS = PRODUCTS.map(([peak]) => peak);

/**
 * The type that tensor cores round float to. If an input is narrower than float, a 16-bit product is taken to
 * be of that input.
 */
export function productOf({
  inputs,
  referenceInputs,
  peaks,
}: Omit<Arithmetic, 'given'>): Precision | undefined {
  const floats = (referenceInputs?.some(isFloat) ? referenceInputs : inputs).filter(isFloat);
  const areWide = floats.length > 0 && floats.every((each) => bitsOf(each) >= bitsOf('f32'));
  return PRODUCTS.find(([peak]) => peaks.includes(peak) && (areWide || peak === 'tf32'))?.[1];
}

/** The precision to compare in, which is the coarser of the two sides' types. */
function precisionOf({ scalar, expectedScalar }: Part, arithmetic: Arithmetic): Precision {
  const coarser = isFloat(scalar) && bitsOf(expectedScalar) < bitsOf(scalar) ? expectedScalar : scalar;
  return coarser === 'f32' ? (productOf(arithmetic) ?? coarser) : coarser;
}

/**
 * The mantissa bits for dithering. Any intermediate value may be rounded to the widest output or input type,
 * so wider inputs move by that much. A narrower input moves by its own step.
 */
export function ditherBitsOf(parts: readonly Part[], arithmetic: Arithmetic): number {
  const widest = (precisions: readonly Precision[]): number => {
    const all = precisions.map(bitsOf).filter(Number.isFinite);
    return all.length > 0 ? Math.max(...all) : Infinity;
  };
  const outputs = parts.filter(({ isWritten }) => isWritten).map((part) => precisionOf(part, arithmetic));
  const bits = Math.min(widest(outputs), widest(arithmetic.inputs), bitsOf(productOf(arithmetic) ?? 'f64'));
  return bits >= bitsOf('f32') ? bits - SPARE_BITS : Math.max(bits, LEAST_WORKING_BITS);
}

/** The relative error of a long sum. Dithering the inputs does not reveal it. */
const sumErrorOf = (precision: Precision): number => (precision === 'f64' ? 1e-10 : 1e-4);

/**
 * Whether the reference's movement counts towards the tolerance, given the annotation's `atol` and `rtol`.
 */
export function usesMovement({ scalar }: Part, { atol, rtol }: Given): boolean {
  return atol === undefined && (isFloat(scalar) || rtol === undefined);
}

/**
 * The limits without `leastSpread`, which needs a pass over the values. The annotation's `atol` and `rtol`
 * each replace their own part of the tolerance.
 */
export function limitsOf(part: Part, arithmetic: Arithmetic, hasMoved: boolean): Limits {
  const { given } = arithmetic;
  const precision = precisionOf(part, arithmetic);
  const format = FORMATS[precision];
  const exact = { leastSpread: 0, movementFactor: 0, changeFactor: 0, mostSpreadLog: EVERY_SPREAD };
  if (!format) return { ...exact, atol: given.atol ?? 0, rtol: given.rtol ?? 0 };
  if (given.atol !== undefined)
    return { ...exact, atol: given.atol, rtol: given.rtol ?? Math.max(format.rtol, sumErrorOf(precision)) };
  return {
    ...exact,
    atol: format.leastStep,
    rtol: given.rtol ?? format.rtol,
    movementFactor: hasMoved ? MOVEMENT_FACTOR : 0,
    changeFactor: hasMoved ? sumErrorOf(precision) : format.assumedSpread,
  };
}

/** Gives the totals over the spreads whose binary logarithm is at most this. */
type SpreadsUpTo = (mostSpreadLog: number) => Promise<Totals>;

const rmsOf = ({ spreadSquares, spreadCount }: Totals): number => Math.sqrt(spreadSquares / spreadCount);
const meanLogOf = ({ spreadLogs, spreadCount }: Totals): number => spreadLogs / spreadCount;

/**
 * The typical spread, which every value is allowed, since a value near zero has the errors of the terms that
 * cancelled. It is the RMS without outliers far above the smaller values, such as a mask's.
 */
export async function typicalSpread(all: Totals, spreadsUpTo: SpreadsUpTo): Promise<number> {
  const smallLog = meanLogOf(await spreadsUpTo(meanLogOf(all) + 0.01));
  const most = RMS_OVER_SMALL_VALUES * 2 ** smallLog;
  const usual = rmsOf(all) <= most ? all : await spreadsUpTo(smallLog + USUAL_RANGE_BITS);
  // Rounded, since the order of the device's sum differs from run to run.
  return Number(Math.min(rmsOf(usual), most).toPrecision(3));
}

/** By what share the output is too large throughout: the least-squares slope of its errors. */
export const slopeOf = ({ products, changeSquares }: Totals): number =>
  changeSquares > 0 ? products / changeSquares : 0;

/**
 * The gain that the types alone explain. A constant or a norm that all values share is rounded once on each
 * side.
 */
function explainedGain(precision: Precision, { inputs, peaks }: Arithmetic): number {
  const stepOf = (each: Precision): number => 2 ** -Math.max(bitsOf(each), LEAST_WORKING_BITS);
  const floats = inputs.filter(isFloat);
  return Math.max(
    ...floats.map(stepOf),
    ...[...floats, ...(peaks.includes('tf32') ? ['tf32' as const] : [])].map(
      (each) => TRUNCATION_GAINS[each] ?? 0,
    ),
    // With wider inputs only the output is rounded, and those roundings go both ways.
    stepOf(precision) / (floats.length > 0 ? 4 : 1),
    sumErrorOf(precision) / 2,
  );
}

/** The slope, if it is more than rounding, chance and the reference's own `slopes` explain. */
export function gainOf(
  part: Part,
  arithmetic: Arithmetic,
  totals: Totals,
  slopes: readonly number[],
): number | undefined {
  const { changeSquares, errorSquares, productSquares } = totals;
  const { given } = arithmetic;
  if (!isFloat(part.scalar) || (given.atol ?? given.rtol) !== undefined || changeSquares === 0)
    return undefined;
  const shared = explainedGain(precisionOf(part, arithmetic), arithmetic);
  const chance = (4 * Math.sqrt(productSquares)) / changeSquares;
  // The expected values' own rounding flattens a slope that is fitted to them.
  const flattening = (2 * errorSquares) / changeSquares;
  const own = 2 * Math.max(0, ...slopes.map(Math.abs));
  const slope = slopeOf(totals);
  return Math.abs(slope) > Math.max(shared, own) + chance + Math.min(flattening, Math.abs(slope) / 2)
    ? slope
    : undefined;
}

/** With more values than this, the gain tells a common error from the roundings. */
const FEW_VALUES = 32;
const FEWEST_VALUES = 2;

/**
 * Whether a part has too few values, of too narrow a type, to show an error of a rounding step or two. A mean
 * or a sum that is wrong in some of its terms is off by no more than that.
 */
export function isTooCoarse(part: Part, { given }: Arithmetic, totals: Totals): boolean {
  const bits = Math.min(bitsOf(part.scalar), bitsOf(part.expectedScalar));
  if (!isFloat(part.scalar) || bits >= bitsOf('f32') || (given.atol ?? given.rtol) !== undefined)
    return false;
  return part.count <= FEWEST_VALUES || (part.count <= FEW_VALUES && Math.abs(slopeOf(totals)) > 2 ** -bits);
}

/** With fewer values, errors could follow the initial values by chance. */
const LEAST_UPDATED = 16;

/**
 * By what share an update keeps too much of the initial values, as one that lacks a small weight decay
 * does. It is undefined unless that share explains most of the errors, and rounding does not explain it.
 */
export function keptGainOf(part: Part, arithmetic: Arithmetic, totals: Totals): number | undefined {
  const { initialSquares, initialProducts, changeSquares, errorSquares, finiteCount } = totals;
  const { given } = arithmetic;
  const precision = precisionOf(part, arithmetic);
  if (!isFloat(part.scalar) || (given.atol ?? given.rtol) !== undefined) return undefined;
  if (initialSquares === 0 || finiteCount < LEAST_UPDATED) return undefined;
  const slope = initialProducts / initialSquares;
  const ofRounding = 4 * 2 ** -bitsOf(precision);
  const ofChange = explainedGain(precision, arithmetic) * Math.sqrt(changeSquares / initialSquares);
  const explainsMost = 2 * slope * initialProducts > errorSquares;
  return explainsMost && Math.abs(slope) > ofRounding + ofChange ? slope : undefined;
}
