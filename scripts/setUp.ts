// Installs every tool that this machine can have, which the other scripts do as they need each.
import { setUpTool, TOOLS } from './tools';

for (const tool of TOOLS) setUpTool(tool);
