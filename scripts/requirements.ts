// What the tests need beyond Node. A test whose needs are missing is skipped.
import { delimiter, join } from 'node:path';
import { findOnPath } from '../extension/engine/system/environment';
import { findToolchain } from './toolchain';
import { findCuptiHeaders, missingForNative } from './nativeBuild';
import { CONDA_REMEDY, installedTool, type Tool } from './tools';

/** The tests run on the newest versions, unless these variables name other tools of `tools.ts`. */
const cudaTool = (process.env.TEST_CUDA ?? 'cuda') as Tool;
const pythonTool = (process.env.TEST_PYTHON ?? 'python') as Tool;

/** The checkout's own CUDA, so that results do not depend on the machine. Empty to use the machine's. */
export const toolkitPath = installedTool(cudaTool) ?? '';
export const toolchain = findToolchain({ toolkitPath, sanitizerPath: '' }, process.env);
/** CUDA 12. */
export const olderToolkitPath = installedTool('cuda12');
export const editorFolder = installedTool('editor');

const formatFolder = installedTool('format');
export const clangFormat = formatFolder === undefined ? '' : join(formatFolder, 'bin/clang-format');

const pythonFolder = installedTool(pythonTool);
/** A Python with PyTorch for the CPU, and Triton. */
export const python = pythonFolder === undefined ? '' : join(pythonFolder, 'bin/python');

const BROWSERS = ['chromium-headless-shell', 'chromium', 'chromium-browser', 'google-chrome'];
export const browser =
  process.env.CHROMIUM_PATH ?? BROWSERS.flatMap((name) => findOnPath(name, process.env))[0];

const native = missingForNative();
const compilers =
  toolchain.nvcc && toolchain.nvrtc && findCuptiHeaders(toolchain.headers)
    ? undefined
    : `install a CUDA Toolkit with nvcc, NVRTC and CUPTI, or ${CONDA_REMEDY}`;
const portable =
  installedTool('compiler') && olderToolkitPath
    ? undefined
    : `get the portable compiler and CUDA 12: ${CONDA_REMEDY}`;
const editor = editorFolder === undefined ? `get code-server: ${CONDA_REMEDY}` : undefined;
const torch = python === '' ? `get PyTorch and Triton: ${CONDA_REMEDY}` : undefined;
const formatter = clangFormat === '' ? `get clang-format: ${CONDA_REMEDY}` : undefined;
const chromium = browser === undefined ? 'install Chromium, or set CHROMIUM_PATH' : undefined;

/** Where Slurm's daemons and `ip` are, which a user's PATH may lack. */
export const slurmFolders = ['/usr/sbin', '/sbin'];
const PATH = [process.env.PATH, ...slurmFolders].join(delimiter);
const slurm = ['slurmctld', 'slurmd', 'srun', 'ip'].every((name) => findOnPath(name, { PATH }).length > 0)
  ? undefined
  : "install Debian's slurmctld, slurmd, slurm-client and iproute2";

const older = (tool: Tool): string | undefined =>
  installedTool(tool) === undefined ? `get the older versions: ${CONDA_REMEDY}` : undefined;

/** For each project of vitest.config.mts, what to do before it can run. Empty when it can. */
export const remedies = {
  native: [native, compilers].filter((remedy) => remedy !== undefined),
  engine: [native, compilers].filter((remedy) => remedy !== undefined),
  formatters: [formatter, torch].filter((remedy) => remedy !== undefined),
  runner: [native, compilers, torch].filter((remedy) => remedy !== undefined),
  oldestCuda: [native, compilers, older('oldestCuda')].filter((remedy) => remedy !== undefined),
  oldestPython: [native, compilers, older('oldestPython')].filter((remedy) => remedy !== undefined),
  middlePython: [native, compilers, older('middlePython')].filter((remedy) => remedy !== undefined),
  packages: [native, compilers, portable, older('oldestCuda') ?? older('oldestSanitizer')].filter(
    (remedy) => remedy !== undefined,
  ),
  cluster: [native, compilers, slurm].filter((remedy) => remedy !== undefined),
  editor: [native, compilers, torch, editor, chromium].filter((remedy) => remedy !== undefined),
};
