import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import ts from 'typescript-eslint';

const NODE = ['node:*'];
const TOOLKIT = ['@vscode/webview-ui-toolkit'];
const layers = (...names) => names.map((name) => `**/${name}/**`);

/** The product runs no shell, and uses no network. */
const NEVER = [
  { name: 'node:child_process', importNames: ['exec', 'execSync'] },
  ...['http', 'https', 'http2', 'dgram', 'dns', 'tls'].map((name) => ({ name: `node:${name}` })),
];

/** What a folder must not know. docs/architecture.md has the reasons. */
function forbid(files, group, ...patterns) {
  return {
    files,
    rules: { 'no-restricted-imports': ['error', { paths: NEVER, patterns: [{ group }, ...patterns] }] },
  };
}

const MEASURING = ['**/worker/**', '**/statistics/sampling', '**/protocol/worker'];
const ENGINE_INSIDE = { regex: '/engine/', message: "Import from '../engine', which is its index." };
const LANGUAGES = {
  regex: '/core/(launch|python)/',
  message: 'Ask the benchmark or its back end, and test no language.',
};
const OUTSIDE_ENGINE = ['vscode', ...layers('worker', 'editor', 'cli', 'webview')];

/** The engine's folders. Each may import only those before it, so that they form no cycle. */
const ENGINE_FOLDERS = [
  'system',
  'store',
  'gpu',
  'tools',
  'trace',
  'backends',
  'pipeline',
  'sweep',
  'tuning',
  'doctor',
];

function engineFolder(folder, files = `${folder}/**`, ...patterns) {
  const later = [...ENGINE_FOLDERS.slice(ENGINE_FOLDERS.indexOf(folder) + 1), 'registry', 'engine', 'index'];
  const message = `The engine's folders import in one direction: ${ENGINE_FOLDERS.join(' < ')}.`;
  return forbid(
    [`extension/engine/${files}`],
    OUTSIDE_ENGINE,
    { regex: `^(\\.\\./)+(${later.join('|')})(/|$)`, message },
    ...patterns,
  );
}

const onlyContract = (regex) => ({ regex, message: 'A back end is used only through backends/backend.ts.' });
const OUTSIDE_WEBVIEW = [...NODE, 'vscode', ...layers('engine', 'worker', 'editor', 'cli')];

export default defineConfig(
  { ignores: ['dist', 'build', '.*/'] },
  js.configs.recommended,
  { files: ['test/**', '*.mts'], extends: [ts.configs.recommended] },
  {
    files: ['extension/**/*.ts', 'webview/**/*.ts', 'scripts/**/*.ts'],
    extends: [ts.configs.strictTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      '@typescript-eslint/restrict-template-expressions': ['error', { allowNumber: true }],
      '@typescript-eslint/no-confusing-void-expression': [
        'error',
        { ignoreVoidOperator: true, ignoreVoidReturningFunctions: true, ignoreArrowShorthand: true },
      ],
    },
  },
  {
    files: ['extension/**/*.ts', 'webview/**/*.ts'],
    rules: {
      'no-restricted-globals': ['error', 'fetch', 'XMLHttpRequest', 'WebSocket'],
      'no-restricted-syntax': [
        'error',
        { selector: 'Property[key.name="shell"]', message: 'No command line passes through a shell.' },
        { selector: 'MemberExpression[property.name=/^(inner|outer)HTML$/]', message: 'Text stays text.' },
      ],
    },
  },
  {
    // These index typed arrays in loops of millions of turns, where even a helper call shows.
    files: ['extension/core/trace/**', 'extension/core/tuning/*.ts', 'webview/trace/**'],
    rules: { '@typescript-eslint/no-non-null-assertion': 'off' },
  },
  forbid(['extension/core/**'], OUTSIDE_WEBVIEW),
  forbid(['extension/engine/*'], OUTSIDE_ENGINE),
  ...ENGINE_FOLDERS.map((folder) => engineFolder(folder)),
  engineFolder('backends', 'backends/*.ts', onlyContract('^\\./\\w+/')),
  engineFolder('backends', 'backends/*/**/*.ts', onlyContract('^(\\.\\./)+(cuda/(?!extensions$)|python/)')),
  ...['pipeline', 'sweep'].map((folder) => engineFolder(folder, undefined, onlyContract('/backends/\\w+/'))),
  forbid(
    ['extension/worker/**'],
    [
      'vscode',
      ...layers('engine', 'editor', 'cli', 'source', 'statistics'),
      '**/launch/*',
      '!**/launch/plan',
    ],
  ),
  forbid(['extension/editor/**'], [...MEASURING, ...layers('cli')], ENGINE_INSIDE, LANGUAGES),
  forbid(['extension/cli/**'], ['vscode', ...MEASURING, ...layers('editor')], ENGINE_INSIDE, LANGUAGES),
  forbid(['webview/**'], [...OUTSIDE_WEBVIEW, ...TOOLKIT]),
  forbid(['webview/controls.ts'], OUTSIDE_WEBVIEW),
);
