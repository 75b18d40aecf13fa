// The few arguments of an event that analyses need. All others stay in the file until they are shown.

/** A tensor has a list of numbers, a list of tensors has a list of such lists, and anything else has `[]`. */
export type Sizes = readonly number[] | readonly (readonly number[])[];

/** A field is absent if the event lacks it, or has a value of another type. All text is untrusted. */
export interface SliceArguments {
  /** These four have an entry for each of an operator's inputs. */
  readonly inputDims?: readonly Sizes[];
  readonly inputStrides?: readonly Sizes[];
  readonly inputTypes?: readonly string[];
  readonly concreteInputs?: readonly string[];

  /** Inductor writes these on the operator that launches one of its kernels. */
  readonly kernelFile?: string;
  readonly kernelName?: string;
  readonly kernelHash?: string;
  readonly kernelBackend?: string;
  readonly kernelKwargs?: string;
  readonly kernelFlops?: number;
  readonly kernelGigabytes?: number;
  readonly numWarps?: number;
  readonly numStages?: number;

  /** PyTorch writes these on `record_param_comms`, and newer versions on the collective's kernel too. */
  readonly collectiveName?: string;
  readonly groupName?: string;
  readonly groupDescription?: string;
  /** A list as text, such as `[0, 1]`. PyTorch shortens a long one. */
  readonly groupRanks?: string;
  readonly groupSize?: number;
  /** The collective's number within its group. */
  readonly sequence?: number;
  readonly inElements?: number;
  readonly outElements?: number;
  readonly elementType?: string;

  /** The size of a copy or a memset. */
  readonly bytes?: number;
}

const isNumbers = (value: unknown): value is number[] =>
  Array.isArray(value) && value.every((item) => Number.isFinite(item));
const isSizes = (value: unknown): value is Sizes =>
  isNumbers(value) || (Array.isArray(value) && value.every(isNumbers));

const sizesList = (value: unknown): Sizes[] | undefined =>
  Array.isArray(value) && value.every(isSizes) ? value : undefined;
const textList = (value: unknown): string[] | undefined =>
  Array.isArray(value) && value.every((item) => typeof item === 'string') ? value : undefined;
const text = (value: unknown): string | undefined =>
  typeof value === 'string' ? value : typeof value === 'number' ? String(value) : undefined;

/** ROCm writes numbers as text. */
function number(value: unknown): number | undefined {
  const read = typeof value === 'string' && value.trim() !== '' ? Number(value) : value;
  return typeof read === 'number' && Number.isFinite(read) ? read : undefined;
}

type Field = {
  [Name in keyof SliceArguments]-?: readonly [Name, (value: unknown) => SliceArguments[Name]];
}[keyof SliceArguments];

/** Each argument's key in the file, with its field and the check of its type. */
const FIELDS = new Map<string, Field>([
  ['Input Dims', ['inputDims', sizesList]],
  ['Input dims', ['inputDims', sizesList]],
  ['Input Strides', ['inputStrides', sizesList]],
  ['Input type', ['inputTypes', textList]],
  ['Concrete Inputs', ['concreteInputs', textList]],
  ['kernel_file', ['kernelFile', text]],
  ['kernel_name', ['kernelName', text]],
  ['kernel_hash', ['kernelHash', text]],
  ['kernel_backend', ['kernelBackend', text]],
  ['kernel_kwargs', ['kernelKwargs', text]],
  ['kernel_flop', ['kernelFlops', number]],
  ['kernel_num_gb', ['kernelGigabytes', number]],
  ['num_warps', ['numWarps', number]],
  ['num_stages', ['numStages', number]],
  ['Collective name', ['collectiveName', text]],
  ['Process Group Name', ['groupName', text]],
  ['Process Group Description', ['groupDescription', text]],
  ['Process Group Ranks', ['groupRanks', text]],
  ['Group size', ['groupSize', number]],
  ['Seq', ['sequence', number]],
  ['In msg nelems', ['inElements', number]],
  ['Out msg nelems', ['outElements', number]],
  ['dtype', ['elementType', text]],
  ['bytes', ['bytes', number]],
]);

export const KEPT_ARGUMENT_KEYS: readonly string[] = [...FIELDS.keys()];

/** Reads members of the form `"key": value`. One that is not JSON is left out. */
export function parseArguments(members: readonly string[]): SliceArguments {
  const record: Record<string, unknown> = {};
  for (const member of members) {
    try {
      const [key = '', value] = Object.entries(JSON.parse(`{${member}}`) as object)[0] ?? [];
      const [name, check] = FIELDS.get(key) ?? [];
      const checked = check?.(value);
      if (name !== undefined && checked !== undefined) record[name] = checked;
    } catch {
      // Some profilers do not escape the text that they write.
    }
  }
  return record;
}
