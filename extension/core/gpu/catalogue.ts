import { Failure } from '../result/failure';
import type { Hardware } from '../roofline/peaks';

type Row = readonly [
  name: string,
  arch: number,
  smCount: number,
  boostMhz: number,
  memoryMhz: number,
  busBits: number,
  l2Mib: number,
];

// The memory clock is half the data rate, as the driver reports it. docs/roofline.md names the sources.
const ROWS: readonly Row[] = [
  ['T4', 75, 40, 1590, 5001, 256, 4],
  ['GeForce RTX 2080 Ti', 75, 68, 1545, 7000, 352, 5.5],
  ['A30', 80, 56, 1440, 1215, 3072, 24],
  ['A100 40GB', 80, 108, 1410, 1215, 5120, 40],
  ['A100 PCIe 80GB', 80, 108, 1410, 1512, 5120, 40],
  ['A100 SXM 80GB', 80, 108, 1410, 1593, 5120, 40],
  ['A10', 86, 72, 1695, 6251, 384, 6],
  ['A40', 86, 84, 1740, 7251, 384, 6],
  ['RTX A6000', 86, 84, 1800, 8001, 384, 6],
  ['GeForce RTX 3080', 86, 68, 1710, 9501, 320, 5],
  ['GeForce RTX 3090', 86, 82, 1695, 9751, 384, 6],
  ['L4', 89, 58, 2040, 6251, 192, 48],
  ['L40', 89, 142, 2490, 9001, 384, 96],
  ['L40S', 89, 142, 2520, 9001, 384, 96],
  ['RTX 6000 Ada', 89, 142, 2505, 10001, 384, 96],
  ['GeForce RTX 4080', 89, 76, 2505, 11201, 256, 64],
  ['GeForce RTX 4090', 89, 128, 2520, 10501, 384, 72],
  ['H100 PCIe', 90, 114, 1755, 1593, 5120, 50],
  ['H100 SXM', 90, 132, 1980, 2619, 5120, 50],
  ['H200', 90, 132, 1980, 3201, 6016, 60],
  ['B200', 100, 148, 1965, 3996, 7680, 126.5],
  ['GeForce RTX 5080', 120, 84, 2617, 15001, 256, 64],
  ['GeForce RTX 5090', 120, 170, 2407, 14001, 512, 96],
  ['RTX PRO 6000', 120, 188, 2617, 14001, 512, 128],
];

/** GPUs that an estimate can be made for without having one. */
export const CATALOGUE: readonly Hardware[] = ROWS.map(
  ([name, arch, smCount, boostMhz, memoryMhz, memoryBusBits, l2Mib]) => ({
    name,
    major: Math.floor(arch / 10),
    minor: arch % 10,
    smCount,
    smClockKhz: boostMhz * 1000,
    memoryClockKhz: memoryMhz * 1000,
    memoryBusBits,
    l2Bytes: l2Mib * 2 ** 20,
  }),
);

/** The driver's names, where they differ by more than spelling. */
const ALIASES: Record<string, string> = {
  'A100-SXM4-40GB': 'A100 40GB',
  'A100-PCIE-40GB': 'A100 40GB',
  'H100 80GB HBM3': 'H100 SXM',
  'H200 SXM': 'H200',
  'RTX 6000 Ada Generation': 'RTX 6000 Ada',
  'RTX PRO 6000 Blackwell Workstation Edition': 'RTX PRO 6000',
};

function wordsOf(name: string): string[] {
  const plain = name
    .toLowerCase()
    .replace(/nvidia|geforce|tesla|rtx/g, ' ')
    .replace(/sxm\d\b/, 'sxm');
  return plain.match(/[a-z\d]+/g) ?? [];
}

const keyOf = (name: string): string => wordsOf(name).join('');
const namesOf = (gpus: readonly Hardware[]): string => gpus.map(({ name }) => name).join(', ');

/** The GPUs that a name may mean. */
function gpusCalled(name: string): Hardware[] {
  const alias = Object.entries(ALIASES).find(([other]) => keyOf(other) === keyOf(name));
  const exact = CATALOGUE.find((gpu) => keyOf(gpu.name) === keyOf(alias?.[1] ?? name));
  if (exact) return [exact];

  // The model's number must be whole and complete: an RTX 2080 is no RTX 2080 Ti.
  const words = wordsOf(name);
  return CATALOGUE.filter((gpu) => {
    const own = wordsOf(gpu.name);
    const model = own.filter((word) => !/^(?:sxm|pcie|\d+gb)$/.test(word));
    return words.every((word) => own.includes(word)) && model.every((word) => words.includes(word));
  });
}

/** Undefined if the name means no GPU of the catalogue, or several. */
export function knownGpu(name: string): Hardware | undefined {
  const [first, second] = gpusCalled(name);
  return second ? undefined : first;
}

export function findGpu(name: string): Hardware {
  const variants = gpusCalled(name);
  const [first, second] = variants;
  if (first && !second) return first;
  throw first
    ? new Failure('input', `Several GPUs are called \`${name}\`.`, `Name one of ${namesOf(variants)}.`)
    : new Failure('input', `No GPU called \`${name}\` is known.`, `Name one of ${namesOf(CATALOGUE)}.`);
}
