// Installs the named tools, or every tool that this machine can have. The other scripts do so as they need each.
import { main } from './project';
import { setUpTool, TOOLS } from './tools';

main(() => {
  const names = process.argv.slice(2);
  const unknown = names.find((name) => !TOOLS.some((tool) => tool === name));
  if (unknown !== undefined) throw new Error(`${unknown} is not one of: ${TOOLS.join(', ')}.`);
  for (const tool of TOOLS) if (names.length === 0 || names.includes(tool)) setUpTool(tool);
  return 0;
});
