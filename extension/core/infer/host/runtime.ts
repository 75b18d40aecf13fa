// The calls of the CUDA runtime and the C library that a launch depends on.
import type { Limits } from '../../gpu/gpu';
import { nameIn, type Syntax } from '../parsing/syntax';
import { assign } from '../machine/expressions';
import { Exit } from '../machine/machine';
import { convert, fieldOf, read, target } from '../machine/objects';
import { combine, isCondition, literal, spelled, type Term } from '../machine/terms';
import {
  ANY,
  asNumber,
  INPUT,
  newBuffer,
  startOf,
  UNKNOWN,
  type Callable,
  type Contents,
  type Value,
} from '../machine/values';
import { filledWith, merged, forgetContents } from './contents';
import type { HostInterpreter } from './interpreter';

const SUCCESS = literal(0);
const FROM_GPU: Value = { kind: 'unknown', isFromGpu: true };
const PITCH_BYTES = 512;

/** The value of a field of `cudaDeviceProp`, or of a device attribute, by its name. */
function deviceProperty(name: string, limits: Limits | undefined): Value {
  if (!limits) return UNKNOWN;
  const properties: [RegExp, Term][] = [
    [/multiProcessorCount/i, spelled('SM_COUNT', limits.smCount)],
    [/maxThreadsPerMultiProcessor/i, spelled('MAX_THREADS_PER_SM', limits.maxThreadsPerSm)],
    [/l2CacheSize/i, spelled('L2_BYTES', limits.l2Bytes)],
    [/major$/i, literal(limits.major)],
    [/minor$/i, literal(limits.minor)],
    [/warpSize/i, literal(32)],
    [/maxThreadsPerBlock/i, literal(1024)],
    [/sharedMem\w*PerBlockOptin/i, literal(limits.maxSharedBytesPerBlock)],
    [/sharedMem\w*PerBlock/i, literal(48 << 10)],
    [/sharedMem\w*PerMultiprocessor/i, literal(limits.sharedBytesPerSm)],
    [/cooperativeLaunch|managedMemory|canMapHostMemory|unifiedAddressing|Supported$/i, literal(1)],
  ];
  return properties.find(([pattern]) => pattern.test(name))?.[1] ?? UNKNOWN;
}

function copy(
  host: HostInterpreter,
  to: Value | undefined,
  from: Value | undefined,
  bytes: Value | undefined,
  node: Syntax,
): void {
  if (to?.kind === 'cells') {
    for (const cell of to.cells.values())
      host.write(cell, to.length === 1 && from?.kind === 'cells' ? read(host, target(host, from)) : FROM_GPU);
    if (to.cells.size === 0) assign(host, target(host, to), FROM_GPU, node);
  } else if (to?.kind === 'pointer') {
    const single =
      from?.kind === 'cells' && from.length === 1
        ? filledWith(read(host, target(host, from)), to.pointee.sizeBytes)
        : undefined;
    overwrite(
      to,
      from?.kind === 'pointer' && from.buffer.contents.kind !== 'unset'
        ? from.buffer.contents
        : (single ?? { kind: 'unknown' }),
      bytes,
    );
  }
}

function overwrite(to: Value | undefined, contents: Contents, bytes: Value | undefined): void {
  if (to?.kind !== 'pointer') return;
  const isWhole = (asNumber(bytes)?.value ?? Infinity) >= (to.buffer.bytes?.value ?? 0);
  to.buffer.contents = isWhole ? contents : merged(to.buffer.contents, contents);
}

function launchIndirectly(host: HostInterpreter, name: string, args: readonly Value[], node: Syntax): void {
  const [first, grid = UNKNOWN, block = UNKNOWN, list, shared = literal(0)] = args;
  if (first?.kind === 'function' && list?.kind === 'cells') {
    const values = [...list.cells.values()].map(({ value }) => read(host, target(host, value)));
    host.launch(first, [grid, block, shared], values, node, { isCooperative: name.includes('Cooperative') });
  }
  const config = read(host, target(host, first ?? UNKNOWN));
  if (config.kind !== 'struct' || grid.kind !== 'function') return;
  const field = (value: Value, ...path: string[]): Value =>
    path.reduce((inner, step) => (inner.kind === 'struct' ? fieldOf(inner, step).value : UNKNOWN), value);
  const attributes = field(config, 'attrs');
  const values =
    attributes.kind === 'cells' ? [...attributes.cells.values()].map(({ value }) => field(value, 'val')) : [];
  const bytes = field(config, 'dynamicSmemBytes');
  host.launch(
    grid,
    [
      field(config, 'gridDim'),
      field(config, 'blockDim'),
      config.fields.has('dynamicSmemBytes') && bytes.kind === 'number' ? bytes : literal(0),
    ],
    args.slice(2),
    node,
    {
      cluster: values.map((value) => host.sizesOf(field(value, 'clusterDim'))).find(Boolean),
      isCooperative: values.some((value) => asNumber(field(value, 'cooperative'))?.value),
    },
  );
}

export function callRuntime(
  host: HostInterpreter,
  { name }: Callable,
  args: readonly Value[],
  node: Syntax,
): Value {
  const [first = UNKNOWN, second, third, fourth] = args;
  const { limits } = host.goal;
  const argumentText = (i: number): string => node.fields.arguments?.children[i]?.text ?? '';
  const set = (pointer: Value | undefined, value: Value): Term => (
    assign(host, target(host, pointer ?? UNKNOWN), value, node),
    SUCCESS
  );
  const allocated = (bytes: Value | undefined, contents: Contents = { kind: 'unset' }): Value =>
    startOf(newBuffer(asNumber(bytes), contents), ANY);
  const product = (a: Value | undefined, b: Value | undefined): Value =>
    a?.kind === 'number' && b?.kind === 'number' ? combine('*', a, b) : UNKNOWN;
  const open = (label: string, value: number): Term =>
    host.chosen(label, host.keyOf(node, label), 'open', literal(value));

  if (/^(?:exit|abort|terminate)$/.test(name)) throw new Exit();
  if (/^(?:cudaMalloc(?:Managed|Host|Async|FromPoolAsync)?|cudaHostAlloc|cuMemAlloc(?:Managed)?)$/.test(name))
    return set(first, allocated(second));
  if (name === 'cudaMallocPitch') {
    const width = asNumber(third);
    const pitch = width
      ? combine('*', combine('cdiv', width, literal(PITCH_BYTES)), literal(PITCH_BYTES))
      : UNKNOWN;
    set(second, pitch);
    return set(first, allocated(product(pitch, fourth)));
  }
  if (name === 'cudaHostGetDevicePointer') return set(first, second ?? UNKNOWN);
  if (name === 'malloc' || name === 'aligned_alloc') return allocated(args.at(-1));
  if (name === 'calloc') return allocated(product(first, second), filledWith(literal(0), 1));
  if (/^(?:cudaM|m)emset(?:Async)?$/.test(name))
    return (overwrite(first, filledWith(second, 1), third), SUCCESS);
  if (/^cudaMemcpyToSymbol/.test(name)) {
    const symbol = node.fields.arguments?.children[0];
    const value = second?.kind === 'cells' && second.length === 1 ? read(host, target(host, second)) : second;
    if (symbol) host.symbols.set(nameIn(symbol).name, convert(host, value ?? UNKNOWN, ANY));
    return SUCCESS;
  }
  if (/^(?:cudaM|m)emcpy(?:Async)?$/.test(name)) return (copy(host, first, second, third, node), SUCCESS);
  if (/^cudaLaunch(?:Cooperative)?Kernel(?:Ex)?$/.test(name))
    return (launchIndirectly(host, name, args, node), SUCCESS);

  const properties: Value = {
    kind: 'struct',
    type: ANY,
    fields: new Map(),
    fallback: (field) => deviceProperty(field, limits),
  };
  if (name === 'cudaGetDeviceProperties') return set(first, properties);
  if (name === 'getCurrentDeviceProperties')
    return {
      kind: 'cells',
      cells: new Map([[0, { value: properties, type: ANY }]]),
      at: 0,
      length: 1,
      element: ANY,
    };
  if (/^cu(?:da)?DeviceGetAttribute$/.test(name))
    return set(first, deviceProperty(argumentText(1).replaceAll('_', ''), limits));
  if (name === 'cudaGetDeviceCount' || name === 'cudaGetDevice')
    return set(first, literal(Number(name.endsWith('Count'))));
  // A benchmark is one process, so it is the only rank unless the program insists on more.
  if (name === 'MPI_Comm_size') return set(second, open('ranks', 1));
  if (name === 'MPI_Comm_rank') return set(second, open('rank', 0));
  if (name.startsWith('cudaOccupancyMaxActiveBlocks')) return set(first, open('blocks_per_sm', 1));
  if (name.startsWith('cudaOccupancyMaxPotentialBlockSize')) {
    set(first, deviceProperty('multiProcessorCount', limits));
    return set(second, open('block_size', 256));
  }

  if (/^(?:rand|random|lrand48)$/.test(name)) return { kind: 'unknown', range: { low: 0, high: 2 ** 31 } };
  if (
    first.kind === 'number' &&
    (name === 'assert' || (/CHECK|ASSERT|ENFORCE/.test(name) && isCondition(first)))
  )
    host.insist(first, true, node);
  if (/^(?:ato[ilf]+|sto[ilfdu]+|strto[ldfu]+)$/.test(name)) return INPUT;
  if (/print|[Ff]ree|Destroy|^assert$|Prefetch|Advise|Register$|Sync|cudaFuncSet/.test(name)) return SUCCESS;

  for (const arg of args) {
    forgetContents(arg);
    // Assume that the function sets a variable passed by address, unless the variable has a default.
    const cell = arg.kind === 'cells' && arg.length === 1 ? arg.cells.get(0) : undefined;
    if (cell && cell.value.kind !== 'struct' && !asNumber(cell.value)?.value)
      set(
        arg,
        /scanf$/.test(name) ? INPUT : /^cu/.test(name) && cell.type.form === 'integer' ? FROM_GPU : UNKNOWN,
      );
  }
  return /^cu[a-z]*[A-Z]/.test(name) ? SUCCESS : UNKNOWN;
}
