// Ends what a process has started, even if this one is killed outright and can do nothing itself.
import { spawn } from 'node:child_process';

/**
 * Waits for its input to close, and then kills every process of a session. A process group would not
 * do, since ninja puts each compiler into one of its own. It is text because it runs in another process.
 */
const SCRIPT = `
const { readdirSync, readFileSync } = require('fs');
function kill(id) {
  try {
    const [state, , , session] = readFileSync('/proc/' + id + '/stat', 'utf8').replace(/^.*\\) /s, '').split(' ');
    return session === process.argv[1] && state !== 'Z' && process.kill(id, 'SIGKILL');
  } catch {
    return false;
  }
}
process.stdin.resume().on('close', () => {
  // A process may have forked just before it was killed.
  for (let round = 0; round < 10 && readdirSync('/proc').map(Number).filter(Boolean).filter(kill).length; round++);
});`;

export interface Reaper {
  /** Kills the session's processes now. */
  readonly reap: () => void;
  /** Leaves them running. */
  readonly dismiss: () => void;
}

/** Until it is dismissed, the end of this process is the end of the session that `leader` leads. */
export function startReaper(leader: number): Reaper {
  const reaper = spawn(process.execPath, ['-e', SCRIPT, String(leader)], {
    // The editor's own executable is Node only when told so.
    env: { ELECTRON_RUN_AS_NODE: '1', LD_LIBRARY_PATH: process.env.LD_LIBRARY_PATH },
    stdio: ['pipe', 'ignore', 'ignore'],
    detached: true,
  });
  // If the reaper cannot start, every orderly ending still kills the process group.
  reaper.on('error', () => undefined).unref();
  return { reap: () => reaper.stdin.destroy(), dismiss: () => reaper.kill('SIGKILL') };
}
