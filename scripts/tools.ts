// The development tools that come from conda-forge. They are installed inside the checkout.
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { findOnPath } from '../extension/engine/system/environment';
import { ROOT, run } from './project';

const CUDA = [
  'cuda-nvrtc-dev',
  'cuda-nvml-dev',
  'cuda-cudart-dev',
  'cuda-nvcc-impl',
  'cuda-cupti-dev',
  'cuda-nvtx-dev',
  'cuda-nvdisasm',
];
const PACKAGES = {
  cuda: ['cuda-version=13.2', ...CUDA],
  cuda12: ['cuda-version=12.9', ...CUDA],
  oldestCuda: ['cuda-version=12.0', 'cuda-nvrtc', 'cuda-cudart-dev', 'cuda-nvcc-impl'],
  oldestSanitizer: ['cuda-version=12.1', 'cuda-sanitizer-api'],
  compiler: ['gxx_linux-64=13', 'sysroot_linux-64=2.17'],
  editor: ['code-server=4.114.0'],
  format: ['clang-format=22.1'],
  python: ['python=3.13', 'pytorch-cpu=2.14', 'triton=3.6', 'numpy', 'pytest', 'ruff=0.16', 'mypy=1.20'],
  oldestPython: ['python=3.11', 'pytorch-cpu=2.4', 'triton=3.1', 'numpy', 'pytest', 'setuptools'],
  middlePython: ['python=3.12', 'pytorch-cpu=2.7', 'triton=3.3', 'numpy', 'pytest', 'setuptools'],
};
export type Tool = keyof typeof PACKAGES;
export const TOOLS = Object.keys(PACKAGES) as Tool[];

export const CONDA_REMEDY = 'put micromamba, mamba or conda on PATH, and it is installed into .tools/';

const folderOf = (tool: Tool): string => join(ROOT, '.tools', tool);
const stampOf = (tool: Tool): string => join(folderOf(tool), 'installed.txt');

export function installedTool(tool: Tool): string | undefined {
  const isCurrent =
    existsSync(stampOf(tool)) && readFileSync(stampOf(tool), 'utf8') === PACKAGES[tool].join('\n');
  return isCurrent ? folderOf(tool) : undefined;
}

/** The tool's folder. Undefined when it is not there and cannot be installed. */
export function setUpTool(tool: Tool): string | undefined {
  const [conda] = ['micromamba', 'mamba', 'conda'].flatMap((name) => findOnPath(name, process.env));
  if (installedTool(tool) || conda === undefined || process.platform !== 'linux') return installedTool(tool);
  if (tool === 'compiler' && process.arch !== 'x64') return installedTool(tool);
  console.error(`Installing ${PACKAGES[tool].join(' ')} into .tools/${tool}`);
  rmSync(folderOf(tool), { recursive: true, force: true });
  const args = [
    'create',
    '--yes',
    '--quiet',
    '--prefix',
    folderOf(tool),
    '--override-channels',
    '--channel',
    'conda-forge',
  ];
  if (run(conda, [...args, ...PACKAGES[tool]]) === 0) writeFileSync(stampOf(tool), PACKAGES[tool].join('\n'));
  return installedTool(tool);
}
