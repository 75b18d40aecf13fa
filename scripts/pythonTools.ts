// Runs ruff or mypy, as `lint`, `format` or `typecheck`.
import { join } from 'node:path';
import { main, run } from './project';
import { CONDA_REMEDY, setUpTool } from './tools';

const COMMANDS: Partial<Record<string, string[][]>> = {
  lint: [
    ['ruff', 'check'],
    ['ruff', 'format', '--check'],
  ],
  format: [['ruff', 'format']],
  typecheck: [['mypy']],
};

main(() => {
  const commands = COMMANDS[process.argv[2] ?? ''];
  if (!commands) throw new Error(`Say one of: ${Object.keys(COMMANDS).join(', ')}.`);
  const folder = setUpTool('python');
  if (folder === undefined) throw new Error(`ruff and mypy are missing: ${CONDA_REMEDY}.`);
  return Math.max(...commands.map(([tool = '', ...args]) => run(join(folder, 'bin', tool), args)));
});
