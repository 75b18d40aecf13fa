import { FUNCTIONS, RANGES } from '../launch/functions';

/** A name that has a meaning in annotations. */
export interface Word {
  readonly name: string;
  /** A `range` stands inside `sweep` only, and a `reserved` name is assigned. */
  readonly kind: 'function' | 'buffer' | 'range' | 'constant' | 'reserved';
  readonly usage: string;
  readonly meaning: string;
}

function wordsOf(kind: Word['kind'], meanings: Record<string, string>): Word[] {
  return Object.entries(meanings).map(([written, meaning]) => {
    const name = written.replace(/\(.*|NAME$/, '');
    return { name, kind, meaning, usage: (FUNCTIONS.get(name) ?? RANGES.get(name))?.usage ?? written };
  });
}

export const GPU_SIZES: readonly Word[] = wordsOf('constant', {
  SM_COUNT: "The GPU's number of multiprocessors.",
  MAX_THREADS_PER_SM: 'The most threads that one multiprocessor holds.',
  L2_BYTES: "The size of the GPU's L2 cache.",
});

export const VOCABULARY: readonly Word[] = [
  ...wordsOf('constant', { captured: "As a launch's only argument: those of the kernel's saved capture." }),
  ...wordsOf('buffer', {
    rand: 'A buffer of n elements, uniform from 0 to 1.',
    randn: 'A buffer of n elements, standard normal.',
    randint: 'A buffer of n whole numbers from low up to high, which is excluded.',
    zeros: 'A buffer of n zeros.',
    ones: 'A buffer of n ones.',
    full: 'A buffer of n elements with one value.',
    iota: 'A buffer of n elements: 0, 1, 2 and so on.',
    empty: 'A buffer of n elements for output. Every bit is set, which is NaN in floating-point types.',
    load: 'A buffer with the contents of a NumPy file, relative to this file.',
  }),
  ...wordsOf('function', {
    cdiv: 'a / b, rounded up.',
    dim3: 'A size in up to three dimensions.',
    min: 'The least of its arguments.',
    max: 'The greatest of its arguments.',
    'sizeof(type)': "A type's size in bytes.",
    sqrt: 'The square root.',
    pow: 'x to the power of y.',
    log2: 'The logarithm to base 2.',
    ceil: 'x, rounded up.',
    floor: 'x, rounded down.',
    'sweep(a, b)': 'An axis. A benchmark runs its first value, and a sweep all of them.',
  }),
  ...wordsOf('range', {
    pow2: 'The powers of two between two exponents, both included.',
    steps: 'Evenly spaced values, both ends included.',
  }),
  ...GPU_SIZES,
  ...wordsOf('constant', {
    true: 'As in C++.',
    false: 'As in C++.',
    nullptr: 'A null pointer, in place of a buffer.',
    stream: "The stream that is timed, for a host function's cudaStream_t.",
    INFINITY: 'Positive infinity.',
    NAN: 'Not a number.',
  }),
  ...wordsOf('reserved', {
    bytes: 'The bytes that one launch reads and writes, for the roofline.',
    flops: 'The floating-point operations of one launch, for the roofline.',
    ...Object.fromEntries(
      [8, 16, 32, 64].map((bits) => [`flops${bits}`, `The operations of one launch on ${bits}-bit numbers.`]),
    ),
    peak: 'The arithmetic peak that applies. By default it is read from the compiled instructions.',
    'define.NAME': 'Redefines a macro for the compile.',
    'global.NAME': 'Fills a __constant__ or __device__ variable.',
    cluster: 'The cluster size, as a number or dim3.',
    cooperative: 'True for a cooperative launch.',
    where: 'A condition that the points of a sweep must meet.',
    reference: 'Another kernel or a host call, to check the output and compare the time against.',
    output: "The buffers that are compared with the reference's.",
    atol: 'The absolute tolerance against the reference, in place of the measured one.',
    rtol: 'The tolerance against the reference, relative to its value.',
  }),
];
