// What the Python runner asks of the engine, about the CUDA code that a call builds or loads.
import * as z from 'zod/mini';
import { array, boolean, number, object, optional, string } from 'zod/mini';
import { compilerSchema, dependencySchema } from '../result/result';
import { method } from './method';

const texts = z.record(string(), string());
const placeSchema = object({ file: string(), line: number() });

/** The line that passed a string, and the texts of the modules and source files that may hold it. */
const originSchema = object({ site: placeSchema, modules: texts });
export type Origin = z.infer<typeof originSchema>;

const passedStringSchema = object({
  text: string(),
  origin: originSchema,
  /** Where the benchmarked kernel or function is. */
  target: placeSchema,
  flags: array(string()),
  /** The kernels that the library is asked for, with any template arguments. */
  names: array(string()),
  python: string(),
  capability: number(),
});
export type PassedString = z.infer<typeof passedStringSchema>;

/**
 * Gives a string of CUDA with `#line` directives that point into the Python files. If it defines the target,
 * `string` names it together with its flags.
 */
export const placeString = method(
  'placeString',
  passedStringSchema,
  object({ text: string(), string: optional(string()) }),
);

/** Fails with the first error in a compiler's log, if it has one. */
export const explainLog = method('explainLog', object({ log: string() }), object({}));

const recipeSchema = object({
  name: string(),
  /** A source with a `text` is a string, and its path is made up. `object` is what setuptools made of it. */
  sources: array(object({ path: string(), text: optional(string()), object: optional(string()) })),
  origin: z.nullish(originSchema),
  cxxFlags: array(string()),
  cudaFlags: array(string()),
  /** What nvcc puts before and after those, from its environment. */
  addedFlags: optional(z.tuple([array(string()), array(string())])),
  linkFlags: array(string()),
  /** The library that the user's own build made. */
  installed: optional(string()),
  /** Set if the runner could not load a new build, so that none is ordered. */
  isLoaded: optional(boolean()),
  python: string(),
  /** The versions and variables that a build depends on. */
  tools: string(),
  /** The GPU's, such as 90. */
  capability: number(),
  /** Whether the driver is new enough to swap kernels. */
  canSwap: boolean(),
  unsaved: texts,
});
export type Recipe = z.infer<typeof recipeSchema>;

/** What PyTorch is to build, and into which folder. */
const orderSchema = object({
  folder: string(),
  sources: array(string()),
  cxxFlags: array(string()),
  cudaFlags: array(string()),
  linkFlags: array(string()),
});
export type BuildOrder = z.infer<typeof orderSchema>;

/** `revision` names the sources as they are now. The reply has a `library`, or else an `order`. */
export const findBuild = method(
  'findBuild',
  recipeSchema,
  object({
    revision: string(),
    files: array(dependencySchema),
    library: optional(string()),
    order: optional(orderSchema),
  }),
);

/** Gives the library's path in the cache. With the `log` of a failed build, it fails with the first error. */
export const finishBuild = method(
  'finishBuild',
  object({ revision: string(), folder: string(), log: z.nullable(string()) }),
  string(),
);

const firstLaunchSchema = object({
  revision: string(),
  /** The real path of the build that the runner has loaded. */
  library: string(),
  symbol: string(),
  signature: string(),
  /** With its namespaces. */
  name: string(),
  /** Whether the host code has asked for the kernel's attributes or occupancy. */
  isQueried: boolean(),
  /** Where the benchmarked kernel or function is. */
  target: placeSchema,
});
export type FirstLaunch = z.infer<typeof firstLaunchSchema>;

const choiceSchema = object({
  action: z.enum(['keep', 'swap', 'rebuild']),
  isTarget: boolean(),
  /** The kernel as it compiles alone. */
  code: optional(
    object({
      symbol: string(),
      hash: string(),
      ptx: string(),
      binaryPath: string(),
      assemblerLog: string(),
      compiler: compilerSchema,
    }),
  ),
});
export type KernelChoice = z.infer<typeof choiceSchema>;

export const chooseKernel = method('chooseKernel', firstLaunchSchema, choiceSchema);
